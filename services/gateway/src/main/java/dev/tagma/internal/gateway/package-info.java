/**
 * The code that the Redis, NFS and NBD gateways share: the listening port, access control by user,
 * address, password or certificate, and limits on memory. In this package, a <i>peer</i> is a
 * program that connects to a gateway.
 */
@NullMarked
package dev.tagma.internal.gateway;

import org.jspecify.annotations.NullMarked;
