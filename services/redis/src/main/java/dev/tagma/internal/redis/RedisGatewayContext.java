package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.ConnectionMemoryBudget;
import dev.tagma.internal.util.RateLimitedLogger;

/** The objects that all connections of one Redis gateway share. */
record RedisGatewayContext(
    RedisGatewayLimits limits,
    ConnectionMemoryBudget memory,
    RequestSubmitter submitter,
    ScanCursors cursors,
    RateLimitedLogger warnings) {}
