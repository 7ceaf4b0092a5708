/**
 * The Redis gateway. One thread runs all of it, so nothing here is locked.
 *
 * <pre>{@code
 * socket -> Intake -> RedisDecoder -> Assembler -> Connection -> Dialogue, Store -> the cluster
 * socket <- Outbox <- RedisEncoder <- Resp <------ Connection
 * }</pre>
 */
@NullMarked
package dev.tagma.internal.redis;

import org.jspecify.annotations.NullMarked;
