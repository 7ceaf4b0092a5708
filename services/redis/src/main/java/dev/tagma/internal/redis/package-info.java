/**
 * The Redis gateway, which serves the key-value store to stock Redis clients. One thread runs all
 * of it, so nothing here is locked.
 *
 * <pre>{@code
 * commands:  socket -> CommandReader -> RedisConnection -> CommandRouter
 * requests:  RedisConnection -> RequestQueue -> RequestSubmitter -> EventLoopClient -> the cluster
 * replies:   RedisConnection -> RespWriter -> ReplyBuffer -> socket
 * }</pre>
 *
 * <p>A client that is not admitted yet reaches only {@code LoginHandler}.
 */
@NullMarked
package dev.tagma.internal.redis;

import org.jspecify.annotations.NullMarked;
