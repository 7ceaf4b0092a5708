package dev.tagma.internal.compare.load;

import dev.tagma.internal.bench.CallRun;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.codec.http2.DefaultHttp2Headers;
import io.netty.handler.codec.http2.Http2ConnectionHandler;
import io.netty.handler.codec.http2.Http2ConnectionHandlerBuilder;
import io.netty.handler.codec.http2.Http2FrameAdapter;
import io.netty.handler.codec.http2.Http2Headers;
import io.netty.util.AsciiString;
import java.io.IOException;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * One connection to etcd, which puts random keys by gRPC. A gRPC call is an HTTP/2 stream with one
 * message each way. This class writes that message itself, because the client shares the cores with
 * etcd, and should take as little from it as possible.
 */
final class EtcdClient extends Http2FrameAdapter implements CallRun.Client {
  private static final EventLoopGroup THREAD =
      new MultiThreadIoEventLoopGroup(1, NioIoHandler.newFactory());

  private static final AsciiString GRPC_STATUS = AsciiString.cached("grpc-status");
  private static final Http2Headers PUT = new DefaultHttp2Headers()
      .method("POST")
      .scheme("http")
      .authority("localhost")
      .path("/etcdserverpb.KV/Put")
      .add("content-type", "application/grpc")
      .add("te", "trailers");

  /** Protobuf's tags for the fields of a PutRequest: 1 is the key, and 2 is the value. */
  private static final int KEY_TAG = 0x0a;

  private static final int VALUE_TAG = 0x12;

  private final int keys;
  private final Http2ConnectionHandler http2;
  private final ChannelHandlerContext context;

  /** The calls that wait for their status, by stream. Only the network thread uses this. */
  private final Map<Integer, CompletableFuture<Boolean>> waiting = new HashMap<>();

  private boolean isFlushPosted;

  private EtcdClient(int port, int keys) throws InterruptedException {
    this.keys = keys;
    Http2ConnectionHandler handler =
        new Http2ConnectionHandlerBuilder().server(false).frameListener(this).build();
    http2 = handler;
    context = new Bootstrap()
        .group(THREAD)
        .channel(NioSocketChannel.class)
        .handler(new ChannelInitializer<SocketChannel>() {
          @Override
          protected void initChannel(SocketChannel channel) {
            channel.pipeline().addLast(handler);
          }
        })
        .connect(InetAddress.getLoopbackAddress(), port)
        .sync()
        .channel()
        .pipeline()
        .context(handler);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // It is the future that the listener is added to.
  static EtcdClient connect(int port, int keys) throws InterruptedException {
    EtcdClient client = new EtcdClient(port, keys);
    client
        .context
        .channel()
        .closeFuture()
        .addListener(closed -> client
            .waiting
            .values()
            .forEach(call ->
                call.completeExceptionally(new IOException("etcd has closed the connection"))));
    return client;
  }

  @Override
  public CompletableFuture<?> call() {
    CompletableFuture<Boolean> call = new CompletableFuture<>();
    context.executor().execute(() -> send(call));
    return call;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The listener fails the call.
  private void send(CompletableFuture<Boolean> call) {
    int stream = http2.connection().local().incrementAndGetNextStreamId();
    waiting.put(stream, call);
    // gRPC's prefix says "not compressed" and gives the length. A length below 128 takes one byte
    // in Protobuf.
    ByteBuf message = context
        .alloc()
        .buffer()
        .writeByte(0)
        .writeInt(2 + Writes.KEY_BYTES + 2 + Writes.VALUE_BYTES)
        .writeByte(KEY_TAG)
        .writeByte(Writes.KEY_BYTES)
        .writeBytes(Writes.randomKey(keys))
        .writeByte(VALUE_TAG)
        .writeByte(Writes.VALUE_BYTES)
        .writeBytes(Writes.randomValue());
    http2.encoder().writeHeaders(context, stream, PUT, 0, false, context.newPromise());
    http2
        .encoder()
        .writeData(context, stream, message, 0, true, context.newPromise())
        .addListener(written -> {
          if (!written.isSuccess()) {
            call.completeExceptionally(written.cause());
          }
        });
    // One flush serves all the calls that have been posted so far.
    if (!isFlushPosted) {
      isFlushPosted = true;
      context.executor().execute(() -> {
        isFlushPosted = false;
        http2.flush(context);
      });
    }
  }

  @Override
  public void onHeadersRead(
      ChannelHandlerContext unused,
      int stream,
      Http2Headers headers,
      int dependency,
      short weight,
      boolean exclusive,
      int padding,
      boolean endsStream) {
    CompletableFuture<Boolean> call = endsStream ? waiting.remove(stream) : null;
    if (call == null) {
      return;
    }
    if (headers.contains(GRPC_STATUS, "0", false)) {
      call.complete(true);
    } else {
      call.completeExceptionally(new IOException("etcd has refused a put: " + headers));
    }
  }

  @Override
  public void onRstStreamRead(ChannelHandlerContext unused, int stream, long errorCode) {
    CompletableFuture<Boolean> call = waiting.remove(stream);
    if (call != null) {
      call.completeExceptionally(new IOException("etcd has reset a put, with code " + errorCode));
    }
  }
}
