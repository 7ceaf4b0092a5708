package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Numbered;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.sim.Fuse;
import dev.tagma.internal.sim.MemoryStore;
import dev.tagma.internal.sim.SimStage;
import dev.tagma.internal.util.Clock;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A real server on a simulated disk, which may crash at any point. */
final class SimServer {
  /** May change a request before the server sees it, and the reply after. Null is no reply. */
  interface Conduct {
    @Nullable
    Reply answer(Request request, Function<Request, Reply> honestly);
  }

  static final Conduct HONEST = (request, honestly) -> honestly.apply(request);

  final int index;
  final Seals seals;
  Conduct conduct = HONEST;
  SimFile file = new SimFile();

  private final World world;
  private final Fuse fuse = new Fuse();
  MemoryStore store = new MemoryStore(fuse);
  private Shelf shelf;
  private BlockServer server;
  private @Nullable Desk desk;
  private long loss;
  private int life;

  SimServer(World world, int index) {
    this.world = world;
    this.index = index;
    seals = new Seals(
        index,
        world.shape.everyServer().stream()
            .map(peer -> Bytes.utf8(Math.min(index, peer) + " and " + Math.max(index, peer)))
            .toList());
    start();
  }

  /** Returns null while it is down. */
  @Nullable
  Desk desk() {
    return desk;
  }

  Reply.Condition condition() {
    return shelf.condition();
  }

  Dossier dossier(BlockId block) {
    return shelf.dossier(block);
  }

  /** Answers at once, as if over a perfect link. */
  Reply call(ClientId client, Request request) {
    Reply reply = Numbered.decode(
            server.answer(client, new Numbered<>(0, request).encode()),
            in -> Reply.read(in, world.shape))
        .message();
    server.sync();
    return reply;
  }

  void start() {
    if (desk != null) {
      return;
    }
    shelf =
        new Shelf(store, file, world.shape, new Shelf.Owner(Stamp.ZEROS, index), loss, world.clock);
    long rate = world.serverClockRate;
    server = new BlockServer(index, world.rules, seals, shelf, new Clock() {
      @Override
      public long wallMillis() {
        return world.clock.wallMillis();
      }

      @Override
      public long elapsedMillis() {
        return rate * world.scheduler.micros() / 1000;
      }
    });
    int thisLife = life;
    SimStage stage =
        new SimStage(world.scheduler, () -> world.scheduler.random().nextInt(200), task -> {
          try {
            if (life == thisLife) {
              task.run();
            }
          } catch (Fuse.Blown cut) {
            crash();
          }
        });
    desk = new Desk(stage, new Clerk());
  }

  void crash() {
    life++;
    desk = null;
    fuse.disarm();
    file.cutPower(world.scheduler.random());
    world.disconnect(link -> link.server == index);
  }

  /** Has it crash within one of its next syncs. */
  void crashSoon() {
    if (desk != null) {
      fuse.arm(world.scheduler.random().nextInt(4));
    }
  }

  /** Starts it again with an empty disk. */
  void loseDisk() {
    crash();
    store = new MemoryStore(fuse);
    file = new SimFile();
    loss++;
    start();
  }

  private final class Clerk implements Desk.Clerk {
    @Override
    public byte[] answer(ClientId client, byte[] message) {
      Numbered<Request> request = Numbered.decode(message, in -> Request.read(in, world.shape));
      Reply reply = conduct.answer(request.message(), each -> server.handle(client, each));
      world.tap.accept(new World.Call(client, index, request.message(), reply));
      return reply == null ? SimLink.LOST : new Numbered<>(request.id(), reply).encode();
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
