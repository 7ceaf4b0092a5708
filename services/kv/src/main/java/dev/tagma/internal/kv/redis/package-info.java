/**
 * The Redis commands on keys, as the key-value service executes them on each replica. Parsing and
 * writing RESP, the Redis wire protocol, is left to the gateway.
 */
@NullMarked
package dev.tagma.internal.kv.redis;

import org.jspecify.annotations.NullMarked;
