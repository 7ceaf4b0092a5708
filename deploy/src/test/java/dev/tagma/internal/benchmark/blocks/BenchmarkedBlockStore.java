package dev.tagma.internal.benchmark.blocks;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.coding.BlockCoder;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.host.BlockServerFolder;
import dev.tagma.internal.blocks.host.BlockStoreCreator;
import dev.tagma.internal.blocks.host.RunningBlockServer;
import dev.tagma.internal.blocks.server.CrashOnlyServer;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.FixedTransport;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;

/**
 * One of the block stores that {@link BlockStoreComparison} compares. It has blocks of 64 KiB and
 * tolerates f faults. Its servers and one client run in this JVM.
 */
abstract class BenchmarkedBlockStore implements AutoCloseable {
  static final int BLOCK_BYTES = 64 << 10;
  static final int BLOCKS = 2048;

  private static final String VOLUME = "disk";

  final String name;
  final BlockClientFolder clientFolder;
  /** The servers and the client's connections, in the order in which they must be closed. */
  final Deque<AutoCloseable> resources = new ArrayDeque<>();

  private BenchmarkedBlockStore(String name, Path folder, int f, int basePort) throws IOException {
    this.name = name;
    CodeParameters shape = new CodeParameters(f, f + 1, BLOCK_BYTES);
    BlockStoreCreator.create(
        folder,
        shape,
        Map.of(VOLUME, (long) BLOCKS * BLOCK_BYTES),
        shape.everyServer().stream()
            .map(server -> new Address("127.0.0.1", basePort + server))
            .toList());
    clientFolder = BlockClientFolder.read(folder.resolve("client"));
  }

  abstract void write(int block, byte[] bytes, Runnable done);

  abstract void read(int block, Consumer<byte[]> done);

  @Override
  public void close() throws Exception {
    for (AutoCloseable resource : resources) {
      resource.close();
    }
  }

  /** Tagma's own block store, which tolerates Byzantine servers. */
  static final class TagmaStore extends BenchmarkedBlockStore {
    private final BlockClientRuntime session;

    TagmaStore(Path folder, int f, int basePort) throws IOException {
      super("Tagma", folder, f, basePort);
      for (int server : clientFolder.config().codeParams().everyServer()) {
        resources.push(RunningBlockServer.start(
            BlockServerFolder.read(BlockServerFolder.in(folder, server)), () -> {}));
      }
      session = new BlockClientRuntime(clientFolder);
      resources.push(session);
    }

    @Override
    void write(int block, byte[] bytes, Runnable done) {
      session.write(VOLUME, (long) block * BLOCK_BYTES, bytes, done, System.err::println);
    }

    @Override
    void read(int block, Consumer<byte[]> done) {
      byte[] into = new byte[BLOCK_BYTES];
      session.read(
          VOLUME, (long) block * BLOCK_BYTES, into, () -> done.accept(into), System.err::println);
    }
  }

  /**
   * A baseline that tolerates only crashes. It writes m+f fragments of a block and reads m, in one
   * round and without checks. With m=1 the fragments are whole copies, which is plain replication.
   */
  static final class CrashOnlyStore extends BenchmarkedBlockStore implements Receiver {
    /** A read or write that completes once {@code expectedReplies} servers have replied. */
    private record PendingCall(
        int expectedReplies, Map<Integer, byte[]> replies, Consumer<List<byte[]>> done) {}

    private final CodeParameters shape;
    private final BlockCoder coder;
    private final FixedTransport transport;
    private final Map<Integer, Link> links = new HashMap<>();
    private final Map<Long, PendingCall> pending = new HashMap<>();
    private final CountDownLatch connected;
    private long nextId;

    CrashOnlyStore(String name, Path folder, int f, int m, int basePort)
        throws IOException, InterruptedException {
      super(name, folder, f, basePort);
      shape = new CodeParameters(f, m, BLOCK_BYTES);
      coder = new BlockCoder(shape);
      connected = new CountDownLatch(shape.quorum());
      transport = clientFolder.config().transport(clientFolder.path(), clientFolder.id());
      for (int server = 0; server < shape.quorum(); server++) {
        BlockServerFolder serverFolder =
            BlockServerFolder.read(BlockServerFolder.in(folder, server));
        resources.push(new CrashOnlyServer(serverFolder, shape.fragmentBytes()));
        transport.dial(serverFolder.id(), serverFolder.listen(), this, reason -> {});
      }
      resources.push(transport);
      connected.await();
    }

    @Override
    void write(int block, byte[] bytes, Runnable done) {
      transport.post(() -> send(
          block,
          shape.m() == 1
              ? Collections.nCopies(shape.quorum(), bytes)
              : coder.encodePartially(coder.split(bytes)),
          replies -> done.run()));
    }

    @Override
    void read(int block, Consumer<byte[]> done) {
      transport.post(() -> send(
          block,
          Collections.nCopies(shape.m(), new byte[0]),
          data -> done.accept(coder.join(data))));
    }

    /**
     * Sends fragment i to server i, and passes the replies to {@code done} in the order of the
     * servers. An empty fragment asks the server to read.
     */
    private void send(int block, List<byte[]> fragments, Consumer<List<byte[]>> done) {
      long id = nextId++;
      pending.put(id, new PendingCall(fragments.size(), new TreeMap<>(), done));
      for (int server = 0; server < fragments.size(); server++) {
        links
            .get(server)
            .send(new Encoder()
                .number(id)
                .value(new BlockId(VOLUME, block))
                .raw(fragments.get(server))
                .toArray());
      }
    }

    @Override
    public void opened(Link link) {
      links.put(((ServerId) link.peer()).index(), link);
      connected.countDown();
    }

    @Override
    public void received(Link link, byte[] message, MemoryPermit permit) {
      permit.release();
      Decoder in = new Decoder(message);
      long id = in.number();
      Map<Integer, byte[]> replies = pending.get(id).replies();
      replies.put(((ServerId) link.peer()).index(), in.rawArray(in.remaining()));
      if (replies.size() == pending.get(id).expectedReplies()) {
        pending.remove(id).done().accept(List.copyOf(replies.values()));
      }
    }

    @Override
    public void closed(Link link) {}
  }
}
