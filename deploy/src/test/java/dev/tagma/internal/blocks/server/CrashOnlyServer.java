package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.host.BlockServerFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.disk.FileDisk;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.stage.StageExecutor;
import dev.tagma.internal.store.rocks.RocksStore;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.Optional;

/**
 * A storage server that tolerates only crashes, as a baseline for benchmarks. It does the least
 * that a durable store can do: it stores whatever it is sent, in one round and without checks. It
 * uses a block server's transport, group commit and files, so that only the protocol differs.
 */
public final class CrashOnlyServer implements GroupCommitHandler.Responder, AutoCloseable {
  private final FixedTransport transport;
  private final StageExecutor stageExecutor =
      new StageExecutor("crash-only", Throwable::printStackTrace);
  private final RocksStore store;
  private final Disk.Handle file;
  private final BufferedIndex index;
  private final FragmentFile fragmentFile;

  public CrashOnlyServer(BlockServerFolder folder, int fragmentBytes) throws IOException {
    store = new RocksStore(folder.path().resolve("index"));
    file = new FileDisk(folder.path()).open("fragments");
    index = new BufferedIndex(store);
    fragmentFile = new FragmentFile(
        file, index, fragmentBytes, new RateLimitedLogger(CrashOnlyServer.class, Clock.SYSTEM));
    transport = folder.config().transport(folder.path(), folder.id());
    transport.listen(folder.listen(), new GroupCommitHandler(stageExecutor.newStage("test"), this));
    stageExecutor.start();
  }

  /**
   * Answers one read or write. A request holds a request id, a block id and, for a write, the
   * fragment. The reply holds the request id and, for a read, the fragment.
   */
  @Override
  public byte[] answer(ClientId client, byte[] message) {
    Decoder in = new Decoder(message);
    Encoder out = new Encoder().number(in.number());
    Bytes key = BufferedIndex.KeyPrefix.FRAGMENTS.key(BlockId.read(in));
    Optional<Integer> oldFileSlot = index.get(key, value -> value.upTo(Integer.MAX_VALUE));
    if (in.remaining() == 0) {
      return out.raw(oldFileSlot.flatMap(fragmentFile::read).orElseThrow()).toArray();
    }
    int fileSlot = fragmentFile.allocate();
    fragmentFile.write(fileSlot, in.rawArray(in.remaining()));
    index.put(key, value -> value.number(fileSlot));
    oldFileSlot.ifPresent(fragmentFile::release);
    return out.toArray();
  }

  @Override
  public boolean isDirty() {
    return fragmentFile.isDirty();
  }

  @Override
  public void sync() {
    fragmentFile.sync();
  }

  @Override
  public void close() throws IOException {
    transport.close();
    stageExecutor.stop();
    stageExecutor.join();
    file.close();
    store.close();
  }
}
