/**
 * The NFS gateway, which speaks ONC RPC (RFC 5531) over TCP and forwards the calls of NFS version 3
 * (RFC 1813) to the file system service. One thread runs everything except the reading of the
 * kernel's TCP table, so nothing here needs a lock.
 *
 * <pre>{@code
 * socket <-> NfsConnection <-> RpcDispatcher <-> CallForwarder <-> the cluster
 * }</pre>
 *
 * <p>{@code NfsConnection} reassembles calls with an {@code RpcRecordReader}. {@code RpcDispatcher}
 * decodes each as an {@code RpcCall}, and {@code RpcReply} encodes the replies.
 *
 * <p>{@code RetransmissionDetector} tells the forwarder which commands are retransmissions. It uses
 * each connection's {@code ReplyTracker} and the kernel's {@code TcpTable}.
 */
@NullMarked
package dev.tagma.internal.nfs;

import org.jspecify.annotations.NullMarked;
