package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.host.ServerFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.stage.Crew;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.io.IOException;
import java.util.Optional;

/**
 * The least that a durable store can do, to measure against: it keeps whatever it is sent, in one
 * round and unchecked. Its transport, its batching and its files are those of a block server.
 */
public final class CrashOnlyServer implements Desk.Clerk, AutoCloseable {
  private final FixedTransport transport;
  private final Crew crew = new Crew("crash-only", Throwable::printStackTrace);
  private final RocksStore store;
  private final Disk.Handle file;
  private final Index index;
  private final Slots slots;

  public CrashOnlyServer(ServerFolder folder, int fragmentBytes) throws IOException {
    store = new RocksStore(folder.path().resolve("index"));
    file = new FileDisk(folder.path()).open("fragments");
    index = new Index(store);
    slots =
        new Slots(file, index, fragmentBytes, new Warnings(CrashOnlyServer.class, Clock.SYSTEM));
    transport = folder.config().transport(folder.path(), folder.id());
    transport.listen(folder.listen(), new Desk(crew.newStage(), this));
    crew.start();
  }

  /** A request is an id, a block and, to write, a fragment. A reply is the id and what was read. */
  @Override
  public byte[] answer(ClientId client, byte[] message) {
    Decoder in = new Decoder(message);
    Encoder out = new Encoder().number(in.number());
    Bytes key = Index.Section.PIECES.key(BlockId.read(in));
    Optional<Integer> old = index.get(key, value -> value.upTo(Integer.MAX_VALUE));
    if (in.remaining() == 0) {
      return out.raw(old.flatMap(slots::read).orElseThrow()).toArray();
    }
    int slot = slots.allocate();
    slots.write(slot, in.rawArray(in.remaining()));
    index.put(key, value -> value.number(slot));
    old.ifPresent(slots::release);
    return out.toArray();
  }

  @Override
  public boolean isDirty() {
    return slots.isDirty();
  }

  @Override
  public void sync() {
    slots.sync();
  }

  @Override
  public void close() throws IOException {
    transport.close();
    crew.stop();
    crew.join();
    file.close();
    store.close();
  }
}
