/**
 * The NFS gateway: ONC RPC (RFC 5531) on TCP. One thread runs all of it but the reading of the
 * kernel's socket table, so nothing here is locked.
 *
 * <pre>{@code
 * socket <-> Connection (RecordReader) <-> Dispatcher (RpcCall, RpcReply) <-> Relay <-> the cluster
 * }</pre>
 *
 * <p>{@code Repeats} tells the relay which changes are retransmissions, from each connection's
 * {@code Receipts} and the kernel's {@code TcpTable}.
 */
@NullMarked
package dev.tagma.internal.nfs;

import org.jspecify.annotations.NullMarked;
