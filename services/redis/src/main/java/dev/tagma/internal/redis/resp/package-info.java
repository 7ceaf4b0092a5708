/** Reading and writing RESP, the Redis wire protocol. */
@NullMarked
package dev.tagma.internal.redis.resp;

import org.jspecify.annotations.NullMarked;
