# A narrow PP-YOLO Tiny. detection.py adds the data, and what its arguments decide.
architecture: YOLOv3
metric: COCO
num_classes: 4
use_gpu: false
worker_num: 0
epoch: 2
snapshot_epoch: 2
log_iter: 20

YOLOv3: {backbone: MobileNet, neck: PPYOLOTinyFPN, yolo_head: YOLOv3Head, post_process: null}
# At the full rate, so narrow a backbone magnifies rounding a thousandfold within 20 steps.
MobileNet: {scale: 0.125, feature_maps: [4, 6], conv_learning_rate: 0.001}
PPYOLOTinyFPN: {detection_block_channels: [32, 16], spp: false, drop_block: false}
YOLOv3Head:
  anchors: &anchors [[8, 8], [12, 20], [20, 12], [24, 24], [32, 40], [40, 32]]
  anchor_masks: &masks [[3, 4, 5], [0, 1, 2]]
  loss: YOLOv3Loss
YOLOv3Loss: {ignore_thresh: 0.7, downsample: &strides [16, 8]}

LearningRate:
  base_lr: 0.0002
  schedulers:
    - !CosineDecay {max_epochs: 2}
    - !LinearWarmup {start_factor: 0.1, steps: 4}
OptimizerBuilder:
  clip_grad_by_norm: 35.0
  optimizer: {type: Momentum, momentum: 0.9}
  regularizer: {type: L2, factor: 0.0005}

TrainReader:
  batch_size: 4
  sample_transforms:
    - Decode: {}
  batch_transforms:
    - NormalizeBox: {}
    - PadBox: {num_max_boxes: 4}
    - BboxXYXY2XYWH: {}
    - NormalizeImage: {mean: [0.5, 0.5, 0.5], std: [0.25, 0.25, 0.25], is_scale: true}
    - Permute: {}
    - AddScores: {}
    - Gt2YoloTarget: {anchors: *anchors, anchor_masks: *masks, downsample_ratios: *strides}
TestReader:
  sample_transforms: []
