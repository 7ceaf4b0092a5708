package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import dev.tagma.internal.redis.command.ScanCursors;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;

/** The objects that all connections of one Redis gateway share. */
record RedisGatewayContext(
    RedisGatewayLimits limits,
    Clock clock,
    ConnectionMemoryBudget memory,
    RequestSubmitter submitter,
    ScanCursors cursors,
    RateLimitedLogger warnings) {}
