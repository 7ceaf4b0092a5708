package dev.tagma.internal.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.FsService;
import dev.tagma.internal.fs.Procedure;
import dev.tagma.internal.fs.Request;
import dev.tagma.internal.fs.Response;
import dev.tagma.internal.testing.MapTransaction;
import java.net.InetAddress;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * The gateway's dispatcher and the real service on a map, without sockets or sweeps of their own.
 */
public final class MemoryServer implements UnaryOperator<byte[]> {
  public final MapTransaction tx = new MapTransaction();
  public final FsService service = new FsService();

  /** The last request, as the service got it. */
  public Bytes last = Bytes.EMPTY;

  /** How often the service has asked to be called again. */
  public int unfinished;

  @Override
  public byte[] apply(byte[] record) {
    return dispatch(record, call -> {
      Response response = run(call.request());
      for (; response.progress() == Response.Progress.UNFINISHED; unfinished++) {
        response = run(call.request());
      }
      assertThat(response.result().size())
          .isLessThanOrEqualTo(
              call.request().procedure() == Procedure.READLINK ? 4400 : call.resultBytes());
      return response;
    });
  }

  /** Returns the reply to a call, with the help of a service if it takes one. */
  public static byte[] reply(byte[] record, UnaryOperator<Bytes> service) {
    return dispatch(record, call -> Response.decode(service.apply(call.request().encode())));
  }

  private static byte[] dispatch(byte[] record, Function<Dispatcher.Forwarded, Response> service) {
    Dispatcher.Route route = Dispatcher.route(Bytes.of(record), InetAddress.getLoopbackAddress());
    return route instanceof Dispatcher.Forwarded call
        ? RpcReply.success(call.xid(), service.apply(call).result()).toByteArray()
        : ((Dispatcher.Answered) route).reply().toByteArray();
  }

  /** Runs one sweep, and returns whether it left garbage. */
  public boolean sweep() {
    return run(Request.sweep()).progress() == Response.Progress.LEFT_GARBAGE;
  }

  public Bytes run(Bytes request, boolean changes) {
    last = request;
    return tx.run(() -> changes ? service.execute(request, tx) : service.query(request, tx));
  }

  private Response run(Request request) {
    return Response.decode(run(request.encode(), request.procedure().changes()));
  }
}
