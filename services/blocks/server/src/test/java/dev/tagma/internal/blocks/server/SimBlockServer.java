package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.NumberedMessage;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.sim.engine.SimStage;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.time.Clock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A real block server on a simulated disk. It can be crashed at any point, or made to misbehave.
 */
final class SimBlockServer {
  /**
   * How a simulated server answers requests. It may change a request before passing it to
   * {@code correctServer}, change the reply, or return null to send no reply.
   */
  interface Behaviour {
    @Nullable
    BlockReply answer(BlockRequest request, Function<BlockRequest, BlockReply> correctServer);
  }

  static final Behaviour CORRECT = (request, correctServer) -> correctServer.apply(request);

  final int index;
  final ServerMacs serverMacs;
  Behaviour behaviour = CORRECT;
  SimFragmentFile file = new SimFragmentFile();

  private final SimBlockStore sim;
  private final CrashPoint crashPoint = new CrashPoint();
  MemoryStore store = new MemoryStore(crashPoint);
  private BlockStorage storage;
  private BlockServer server;
  private @Nullable GroupCommitHandler handler;
  private long lossId;
  /** The number of crashes so far. Tasks that were queued before the last crash are dropped. */
  private int incarnation;

  SimBlockServer(SimBlockStore sim, int index) {
    this.sim = sim;
    this.index = index;
    serverMacs = new ServerMacs(
        index,
        sim.codeParams.everyServer().stream()
            .map(peer -> Bytes.utf8(Math.min(index, peer) + " and " + Math.max(index, peer)))
            .toList());
    start();
  }

  /** Returns the receiver that links connect to, or null while the server is down. */
  @Nullable
  GroupCommitHandler handler() {
    return handler;
  }

  BlockReply.ServerStatus status() {
    return storage.status();
  }

  BlockRecord blockRecord(BlockId block) {
    return storage.blockRecord(block);
  }

  /**
   * Handles a request and syncs at once, without a link. The server's {@code behaviour} is not
   * applied.
   */
  BlockReply call(ClientId client, BlockRequest request) {
    BlockReply reply = NumberedMessage.decode(
            server.answer(client, new NumberedMessage<>(0, request).encode()),
            in -> BlockReply.read(in, sim.codeParams))
        .message();
    server.sync();
    return reply;
  }

  void start() {
    if (handler != null) {
      return;
    }
    storage = new BlockStorage(
        store,
        file,
        sim.codeParams,
        new BlockStorage.Owner(WriteTimestamp.ZEROS, index),
        lossId,
        sim.clock);
    long rate = sim.serverClockRate;
    server = new BlockServer(index, sim.settings, serverMacs, storage, new Clock() {
      @Override
      public long wallMillis() {
        return sim.clock.wallMillis();
      }

      @Override
      public long elapsedMillis() {
        return rate * sim.scheduler.micros() / 1000;
      }
    });
    int thisIncarnation = incarnation;
    SimStage stage =
        new SimStage(sim.scheduler, () -> sim.scheduler.random().nextInt(200), task -> {
          try {
            if (incarnation == thisIncarnation) {
              task.run();
            }
          } catch (CrashPoint.SimulatedCrashError crashed) {
            crash();
          }
        });
    handler = new GroupCommitHandler(stage, new SimResponder());
  }

  void crash() {
    incarnation++;
    handler = null;
    crashPoint.disarm();
    file.cutPower(sim.scheduler.random());
    sim.disconnect(link -> link.server == index);
  }

  /** Makes the server crash during one of its next few syncs. */
  void crashSoon() {
    if (handler != null) {
      crashPoint.arm(sim.scheduler.random().nextInt(4));
    }
  }

  /** Crashes the server, and starts it again with an empty disk. */
  void loseDisk() {
    crash();
    store = new MemoryStore(crashPoint);
    file = new SimFragmentFile();
    lossId++;
    start();
  }

  private final class SimResponder implements GroupCommitHandler.Responder {
    @Override
    public byte[] answer(ClientId client, byte[] message) {
      NumberedMessage<BlockRequest> request =
          NumberedMessage.decode(message, in -> BlockRequest.read(in, sim.codeParams));
      BlockReply reply = behaviour.answer(request.message(), each -> server.handle(client, each));
      sim.onCall.accept(new SimBlockStore.Call(client, index, request.message(), reply));
      return reply == null
          ? SimBlockLink.LOST
          : new NumberedMessage<>(request.id(), reply).encode();
    }

    @Override
    public boolean isDirty() {
      return server.isDirty();
    }

    @Override
    public void sync() {
      server.sync();
    }
  }
}
