package dev.tagma.internal.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.FsRequest;
import dev.tagma.internal.fs.FsResponse;
import dev.tagma.internal.fs.FsService;
import dev.tagma.internal.fs.NfsProcedure;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.internal.xdr.XdrException;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * An NFS server for tests, which answers RPC records with the gateway's dispatcher and the real
 * service on an in-memory map. It uses no sockets, and sweeps garbage only when a test calls
 * {@link #sweep}.
 */
public final class InMemoryNfsServer implements UnaryOperator<byte[]> {
  public final MapTransaction tx = new MapTransaction();
  public final FsService service = new FsService();

  /** The latest request that the service received, in its encoded form. */
  public Bytes lastRequest = Bytes.EMPTY;

  /**
   * How many times the service has answered {@code UNFINISHED}, so that a call had to be sent
   * again.
   */
  public int unfinishedResponses;

  @Override
  public byte[] apply(byte[] record) {
    return dispatch(record, call -> {
      FsResponse response = run(call.request());
      for (; response.progress() == FsResponse.Progress.UNFINISHED; unfinishedResponses++) {
        response = run(call.request());
      }
      assertThat(response.result().size())
          .isLessThanOrEqualTo(
              call.request().procedure() == NfsProcedure.READLINK ? 4400 : call.resultBytes());
      return response;
    });
  }

  /**
   * Returns the RPC reply to a call record. The given service is asked for the result if the
   * gateway would forward the call.
   */
  public static byte[] reply(byte[] record, UnaryOperator<Bytes> service) {
    return dispatch(
        record, call -> FsResponse.decode(service.apply(call.request().encode())));
  }

  /**
   * Splits a connection's bytes into RPC records as the gateway does, up to the first record that
   * is incomplete, empty or too long.
   */
  public static List<byte[]> recordsIn(byte[] stream) {
    RpcRecordReader reader = new RpcRecordReader();
    ByteBuf input = Unpooled.wrappedBuffer(stream);
    List<byte[]> records = new ArrayList<>();
    try {
      while (reader.begin(input).isPresent() && input.isReadable()) {
        reader.read(input).ifPresent(record -> records.add(record.toByteArray()));
      }
      return records;
    } catch (XdrException badLength) {
      return records;
    }
  }

  private static byte[] dispatch(
      byte[] record, Function<RpcDispatcher.Forwarded, FsResponse> service) {
    RpcDispatcher.Route route =
        RpcDispatcher.route(Bytes.of(record), InetAddress.getLoopbackAddress());
    return route instanceof RpcDispatcher.Forwarded call
        ? RpcReply.success(call.xid(), service.apply(call).result()).toByteArray()
        : ((RpcDispatcher.Answered) route).reply().toByteArray();
  }

  /** Runs one SWEEP command, and returns whether garbage remains. */
  public boolean sweep() {
    return run(FsRequest.sweep()).progress() == FsResponse.Progress.LEFT_GARBAGE;
  }

  public Bytes run(Bytes request, boolean isCommand) {
    lastRequest = request;
    return tx.run(() -> isCommand ? service.execute(request, tx) : service.query(request, tx));
  }

  private FsResponse run(FsRequest request) {
    return FsResponse.decode(run(request.encode(), request.procedure().isCommand()));
  }
}
