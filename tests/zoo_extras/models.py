"""More models of the zoo's libraries, of other architectures, for tests/zoo/run.py."""

import paddle
from common import (
    BATCH,
    VOCAB,
    Case,
    Zoo,
    detection_batch,
    image,
    jitter,
    padding_mask,
    paddlenlp_transformers,
    tokens,
)

MODELS = Zoo()

SIZES = {"vocab_size": VOCAB, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER = {**SIZES, "intermediate_size": 128, "max_position_embeddings": 64}
DECODER = {**ENCODER, "num_key_value_heads": 2, "head_dim": 16, "fuse_rms_norm": False}


def language_model(layer):
    return Case(layer, kwargs={"input_ids": tokens(), "labels": tokens(), "return_dict": True})


def classifier(layer):
    labels = paddle.to_tensor([0, 1])
    call = {"attention_mask": padding_mask(), "labels": labels, "return_dict": True}
    return Case(layer, (tokens(),), call)


# PaddleFormers


@MODELS.add
def f_ernie4_5():
    from paddleformers.transformers import Ernie4_5Config, Ernie4_5ForCausalLM

    return language_model(Ernie4_5ForCausalLM(Ernie4_5Config(**DECODER)))


@MODELS.add
def f_gemma3():
    from paddleformers.transformers import Gemma3ForCausalLM, Gemma3TextConfig

    return language_model(Gemma3ForCausalLM(Gemma3TextConfig(**DECODER, sliding_window=8)))


@MODELS.add
def f_phi3():
    from paddleformers.transformers import Phi3Config, Phi3ForCausalLM

    return language_model(Phi3ForCausalLM(Phi3Config(**DECODER, pad_token_id=0)))


# PaddleNLP


@MODELS.add
def n_t5():
    nlp = paddlenlp_transformers()
    config = nlp.T5Config(
        vocab_size=VOCAB, d_model=64, d_kv=16, d_ff=128, num_layers=2, num_heads=4
    )
    config.bos_token_id = 0
    return language_model(nlp.T5ForConditionalGeneration(config))


@MODELS.add
def n_bart():
    nlp = paddlenlp_transformers()
    stacks = {"layers": 2, "attention_heads": 4, "ffn_dim": 128}
    sizes = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in stacks.items()}
    config = nlp.BartConfig(vocab_size=VOCAB, d_model=64, max_position_embeddings=64, **sizes)
    return language_model(nlp.BartForConditionalGeneration(config))


@MODELS.add
def n_albert():
    nlp = paddlenlp_transformers()
    config = nlp.AlbertConfig(**ENCODER, embedding_size=32)
    return classifier(nlp.AlbertForSequenceClassification(config))


@MODELS.add
def n_deberta():
    nlp = paddlenlp_transformers()
    config = nlp.DebertaConfig(**ENCODER, embedding_size=64, pooler_hidden_size=64)
    # Its own dropout has a backward that Paddle 3 refuses.
    config.hidden_dropout_prob = config.attention_probs_dropout_prob = 0.0
    config.pooler_dropout, config.pooler_hidden_act = 0.0, "gelu"
    return classifier(nlp.DebertaForSequenceClassification(config))


@MODELS.add
def n_xlnet():
    nlp = paddlenlp_transformers()
    config = nlp.XLNetConfig(vocab_size=VOCAB, d_model=64, n_layer=2, n_head=4, d_inner=128)
    return Case(nlp.XLNetModel(config), (tokens(),), {"return_dict": True})


@MODELS.add
def n_bloom():
    nlp = paddlenlp_transformers()
    config = nlp.BloomConfig(vocab_size=VOCAB, hidden_size=64, n_layer=2, n_head=4)
    return language_model(nlp.BloomForCausalLM(config))


@MODELS.add
def n_roformer():
    nlp = paddlenlp_transformers()
    config = nlp.RoFormerConfig(**ENCODER, embedding_size=64)
    return classifier(nlp.RoFormerForSequenceClassification(config))


# PaddleClas


@MODELS.add
def c_swin():
    from paddleclas.ppcls.arch.backbone.legendary_models.swin_transformer import SwinTransformer

    layer = SwinTransformer(
        img_size=64, class_num=10, embed_dim=16, depths=[2, 2], num_heads=[2, 4], window_size=4
    )
    return Case(layer, (image(64),))


@MODELS.add
def c_convnext():
    from paddleclas.ppcls.arch.backbone.model_zoo.convnext import ConvNeXt

    layer = ConvNeXt(class_num=10, depths=[1, 1, 2, 1], dims=[8, 16, 32, 64], drop_path_rate=0.1)
    return Case(layer, (image(64),))


@MODELS.add
def c_pvt_v2():
    from paddleclas.ppcls.arch.backbone import PVT_V2_B0

    return Case(PVT_V2_B0(class_num=10), (image(64),))


@MODELS.add
def c_mobilevit():
    from paddleclas.ppcls.arch.backbone import MobileViT_XXS

    return Case(MobileViT_XXS(class_num=10), (image(128),))


# PaddleSeg


@MODELS.add
def s_unet():
    from paddleseg.models import UNet

    return Case(UNet(num_classes=4), (image(32),))


@MODELS.add
def s_segformer():
    from paddleseg.models import SegFormer
    from paddleseg.models.backbones import MixVisionTransformer_B0

    layer = SegFormer(num_classes=4, backbone=MixVisionTransformer_B0(), embedding_dim=32)
    return Case(layer, (image(64),))


@MODELS.add
def s_fast_scnn():
    from paddleseg.models import FastSCNN

    return Case(FastSCNN(num_classes=4), (image(192),))


# PaddleDetection


@MODELS.add
def d_yolox():
    from ppdet.modeling import architectures, assigners, backbones, heads, layers, necks

    backbone = backbones.CSPDarkNet(depth_mult=0.33, width_mult=0.125)
    channels = [shape.channels for shape in backbone.out_shape]
    head = heads.YOLOXHead(
        num_classes=4,
        width_mult=0.125,
        in_channels=channels,
        assigner=assigners.SimOTAAssigner(num_classes=4, use_vfl=False),
        nms=layers.MultiClassNMS(score_threshold=0.001, keep_top_k=10),
    )
    neck = necks.YOLOCSPPAN(depth_mult=0.33, in_channels=channels)
    detector = architectures.YOLOX(backbone, neck, head, input_size=[96, 96], size_range=[3, 3])
    return Case(jitter(detector), (detection_batch(96),))


@MODELS.add
def d_detr_transformer():
    from ppdet.modeling.transformers import DETRTransformer

    layer = DETRTransformer(
        num_queries=8,
        backbone_num_channels=16,
        hidden_dim=32,
        nhead=4,
        num_encoder_layers=2,
        num_decoder_layers=2,
        dim_feedforward=64,
    )
    return Case(layer, ([image(8, channels=16)], paddle.ones([BATCH, 64, 64])))
