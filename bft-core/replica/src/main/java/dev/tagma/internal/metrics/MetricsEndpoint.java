package dev.tagma.internal.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.net.io.AcceptGate;
import dev.tagma.internal.net.io.ConnectionPool;
import dev.tagma.internal.net.io.EventLoops;
import dev.tagma.internal.net.io.SourceAddress;
import dev.tagma.internal.process.FileLimit;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * The HTTP server for a replica's {@code /metrics} and {@code /health}. It runs on a thread of its
 * own, and closes each connection after one request.
 */
public final class MetricsEndpoint implements AutoCloseable {
  /**
   * How many connections may be open at once: {@code min(64, limit / 64 + 1)}, where {@code limit}
   * is the process's limit on open files. For example, a limit of 1,024 allows 17.
   */
  private static final int MAX_CONNECTIONS = Math.min(64, FileLimit.PROCESS.limit() / 64 + 1);

  private static final int DESCRIPTORS = MAX_CONNECTIONS + AcceptGate.SPARE;
  /** How long a connection may stay open, so that an idle peer cannot hold it for ever. */
  private static final int CONNECTION_TIMEOUT_SECONDS = 10;

  private final FileLimit.Reservation reservedFiles = FileLimit.PROCESS.reserve(DESCRIPTORS);
  private final EventLoopGroup loop = EventLoops.create(1);
  private final ConnectionPool<SourceAddress> connections =
      ConnectionPool.closingOldest(() -> MAX_CONNECTIONS);
  private final PrometheusMetrics metrics;

  public MetricsEndpoint(Address address, PrometheusMetrics metrics) throws IOException {
    this.metrics = metrics;
    try {
      EventLoops.listen(
          loop,
          address,
          new AcceptGate(() -> DESCRIPTORS, connections::trim),
          new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel channel) {
              admit(channel);
              channel.pipeline().addLast(new HttpServerCodec(), new Responder());
            }
          });
    } catch (IOException e) {
      close();
      throw e;
    }
  }

  @Override
  public void close() {
    loop.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly();
    reservedFiles.close();
  }

  @SuppressWarnings("FutureReturnValueIgnored") // To close twice does no harm.
  private void admit(Channel channel) {
    connections.add(channel, SourceAddress.of(channel));
    Future<?> deadline = channel
        .eventLoop()
        .schedule(() -> channel.close(), CONNECTION_TIMEOUT_SECONDS, TimeUnit.SECONDS);
    channel.closeFuture().addListener(closed -> deadline.cancel(false));
  }

  private FullHttpResponse respondTo(HttpRequest request) {
    if (request.decoderResult().isFailure()) {
      return text(HttpResponseStatus.BAD_REQUEST, "this is not HTTP\n");
    }
    if (!request.method().equals(HttpMethod.GET) && !request.method().equals(HttpMethod.HEAD)) {
      FullHttpResponse refusal =
          text(HttpResponseStatus.METHOD_NOT_ALLOWED, "only GET is served\n");
      refusal.headers().set(HttpHeaderNames.ALLOW, "GET, HEAD");
      return refusal;
    }
    return switch (new QueryStringDecoder(request.uri()).rawPath()) {
      case "/metrics" -> text(HttpResponseStatus.OK, metrics.scrape());
      case "/health" ->
        health(metrics.health().problems().stream().map(HealthProblem::text).toList());
      default -> text(HttpResponseStatus.NOT_FOUND, "there are /metrics and /health\n");
    };
  }

  private static FullHttpResponse health(List<String> problems) {
    return problems.isEmpty()
        ? text(HttpResponseStatus.OK, "ok\n")
        : text(HttpResponseStatus.SERVICE_UNAVAILABLE, String.join("\n", problems) + "\n");
  }

  private static FullHttpResponse text(HttpResponseStatus status, String body) {
    FullHttpResponse response = new DefaultFullHttpResponse(
        HttpVersion.HTTP_1_1, status, Unpooled.copiedBuffer(body, UTF_8));
    response
        .headers()
        .set(HttpHeaderNames.CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")
        .set(HttpHeaderNames.CONNECTION, HttpHeaderValues.CLOSE)
        .setInt(HttpHeaderNames.CONTENT_LENGTH, response.content().readableBytes());
    return response;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Whatever fails, the connection closes.
  private final class Responder extends SimpleChannelInboundHandler<HttpObject> {
    private boolean answered;

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpObject message) {
      if (!answered && message instanceof HttpRequest request) {
        answered = true;
        context.channel().config().setAutoRead(false);
        context.writeAndFlush(respondTo(request)).addListener(ChannelFutureListener.CLOSE);
      }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      context.close();
    }
  }
}
