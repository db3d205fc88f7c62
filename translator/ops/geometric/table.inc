// ---- geometric/messages.cc

OP(kSendNodes, "send_u_recv", Aggregation, LowerSendNodes, SavesOfSendNodes, kTakesIndices, nullptr,
   LEAF("send_u_recv", "Tensor x, Data sources, Data targets, str aggregate, sizes rows",
        SendNodesRule, kNumbers, 0))
OP(kSendWithEdges, "send_ue_recv", AggregatedMessages, LowerSendWithEdges, SavesOfSendWithEdges,
   kTakesIndices, nullptr,
   LEAF("send_ue_recv",
        "Tensor x, Tensor y, Data sources, Data targets, str message, str aggregate, sizes rows",
        SendWithEdgesRule, kNumbers, 0))
OP(kSendToEdges, "send_uv", Messages, LowerSendToEdges, SavesOfSendToEdges, kTakesIndices, nullptr,
   LEAF("send_uv", "Tensor x, Tensor y, Data sources, Data targets, str message", SendToEdgesRule,
        kNumbers, 0))

// ---- geometric/segments.cc

OP(kPoolSegments, "segment_pool", Aggregation, LowerPoolSegments, SavesOfPoolSegments,
   kTakesIndices, nullptr,
   LEAF(helpers::leaves::kPoolSegments, "Tensor x, Data indices, str aggregate, size count",
        PoolSegmentsRule, kNumbers, 0))
