package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.CommittedWrite;
import dev.tagma.internal.blocks.Mac128;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.cluster.ClientId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiFunction;

/**
 * The base class of scripted tests: a simulated store with f=1 and m=2, and helpers that send
 * single protocol messages or make a server misbehave.
 */
abstract class ScriptedStoreFixture {
  static final BlockId BLOCK = SimBlockStore.BLOCK;
  static final byte[] ZEROS = new byte[SimBlockStore.BLOCK_BYTES];
  static final SimBlockServer.Behaviour SILENT = (request, correctServer) -> null;

  final SimBlockStore sim = new SimBlockStore(1, 1, 2);
  final byte[] a = sim.randomBlock();
  final byte[] b = sim.randomBlock();
  final List<SimBlockStore.Call> calls = new ArrayList<>();

  ScriptedStoreFixture() {
    sim.onCall = calls::add;
  }

  SimBlockClient newClient(ClientId id) {
    return new SimBlockClient(sim, id);
  }

  WriteTimestamp timestamp(long number, byte[] block) {
    return new WriteTimestamp(number, sim.encode(block).digest());
  }

  /** Returns the timestamp of a server's latest commit of {@link #BLOCK}. */
  WriteTimestamp latest(int server) {
    return sim.server(server).blockRecord(BLOCK).latest().timestamp();
  }

  BlockReply prepare(ClientId client, int server, BlockId block, long number, byte[] bytes) {
    return sim.server(server)
        .call(
            client,
            new BlockRequest.Prepare(
                block, timestamp(number, bytes), List.of(), sim.encode(bytes).payloadFor(server)));
  }

  /**
   * Prepares a write at the given servers as the Byzantine client, and returns their prepare acks.
   * Each server must prepare exactly the given number.
   */
  Map<Integer, PrepareAck> prepareAt(BlockId block, long number, byte[] bytes, int... servers) {
    Map<Integer, PrepareAck> acks = new TreeMap<>();
    for (int server : servers) {
      BlockReply.Prepared prepared =
          (BlockReply.Prepared) prepare(SimBlockStore.BYZANTINE, server, block, number, bytes);
      assertThat(prepared.number()).isEqualTo(number);
      acks.put(server, prepared.ack());
    }
    return acks;
  }

  BlockReply commit(
      int server, BlockId block, WriteTimestamp timestamp, Map<Integer, PrepareAck> acks) {
    return sim.server(server)
        .call(
            SimBlockStore.BYZANTINE,
            new BlockRequest.Commit(block, timestamp, PrepareAck.forServer(acks, server)));
  }

  /**
   * Returns the requests of one type that servers have received over simulated links. Requests that
   * a test makes directly are not included.
   */
  <R extends BlockRequest> List<R> sent(Class<R> kind) {
    return calls.stream()
        .map(SimBlockStore.Call::request)
        .filter(kind::isInstance)
        .map(kind::cast)
        .toList();
  }

  List<Long> fragmentCounts() {
    return sim.servers.stream().map(server -> server.status().fragments()).toList();
  }

  List<Long> stagedCounts() {
    return sim.servers.stream().map(server -> server.status().staged()).toList();
  }

  /** Makes a server pass each of its successful prepare replies through {@code change}. */
  void alterPrepareReplies(
      int server, BiFunction<BlockRequest.OfBlock, BlockReply.Prepared, BlockReply> change) {
    sim.server(server).behaviour = (request, correctServer) -> {
      BlockReply reply = correctServer.apply(request);
      return reply instanceof BlockReply.Prepared prepared
          ? change.apply((BlockRequest.OfBlock) request, prepared)
          : reply;
    };
  }

  /**
   * Makes a server claim in its prepare replies that it has committed {@code number}, and has
   * prepared the next number.
   */
  void claimCommitted(int server, long number) {
    ServerMacs serverMacs = sim.server(server).serverMacs;
    alterPrepareReplies(
        server,
        (request, real) -> new BlockReply.Prepared(
            number + 1,
            real.ack(),
            number,
            number,
            serverMacs.timestampProof(request.block(), number + 1)));
  }

  /** Makes a server issue prepare acks whose MAC for the server {@code victim} is invalid. */
  void corruptMacsFor(int server, int victim) {
    alterPrepareReplies(server, (request, real) -> {
      List<Mac128> macs = new ArrayList<>(real.ack().macs());
      macs.set(victim, new Mac128(0, 0));
      return new BlockReply.Prepared(
          real.number(),
          new PrepareAck(real.ack().nonce(), macs),
          real.floor(),
          real.previousHighest(),
          real.timestampProof());
    });
  }

  /** Makes a server answer every read with the given timestamp, nonces and bytes. */
  void reportVersion(
      int server, WriteTimestamp timestamp, byte[] bytes, Map<Integer, Mac128> nonces) {
    sim.server(server).behaviour = (request, correctServer) -> request instanceof BlockRequest.Read
        ? new BlockReply.ReadResult(
            new CommittedWrite(timestamp, nonces),
            false,
            false,
            Optional.of(sim.encode(bytes).storedFragmentOf(server)))
        : correctServer.apply(request);
  }
}
