/** Redis's commands on keys, as the key-value service runs them. RESP is the gateway's matter. */
@NullMarked
package dev.tagma.internal.kv.redis;

import org.jspecify.annotations.NullMarked;
