package dev.tagma.internal.cli;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.Coder;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.host.RunningServer;
import dev.tagma.internal.blocks.host.ServerFolder;
import dev.tagma.internal.blocks.host.StoreCreator;
import dev.tagma.internal.blocks.server.CrashOnlyServer;
import dev.tagma.internal.blocks.session.BlockSession;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.link.Link;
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

/** A store of 64 KiB blocks that tolerates f faults, with its servers and a client in this JVM. */
abstract class BlockContender implements AutoCloseable {
  static final int BLOCK_BYTES = 64 << 10;
  static final int BLOCKS = 2048;

  private static final String VOLUME = "disk";

  final String name;
  final BlockClientFolder client;
  final Deque<AutoCloseable> parts = new ArrayDeque<>();

  private BlockContender(String name, Path folder, int f, int basePort) throws IOException {
    this.name = name;
    Shape shape = new Shape(f, f + 1, BLOCK_BYTES);
    StoreCreator.create(
        folder,
        shape,
        Map.of(VOLUME, (long) BLOCKS * BLOCK_BYTES),
        shape.everyServer().stream()
            .map(server -> new Address("127.0.0.1", basePort + server))
            .toList());
    client = BlockClientFolder.read(folder.resolve("client"));
  }

  abstract void write(int block, byte[] bytes, Runnable done);

  abstract void read(int block, Consumer<byte[]> done);

  @Override
  public void close() throws Exception {
    for (AutoCloseable part : parts) {
      part.close();
    }
  }

  /** The product. */
  static final class Loft extends BlockContender {
    private final BlockSession session;

    Loft(Path folder, int f, int basePort) throws IOException {
      super("Tagma", folder, f, basePort);
      for (int server : client.config().shape().everyServer()) {
        parts.push(
            RunningServer.start(ServerFolder.read(ServerFolder.in(folder, server)), () -> {}));
      }
      session = new BlockSession(client);
      parts.push(session);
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

  /** Writes m+f fragments and reads m. With m=1 those are copies, which is plain replication. */
  static final class CrashOnly extends BlockContender implements Receiver {
    private record Pending(int count, Map<Integer, byte[]> replies, Consumer<List<byte[]>> done) {}

    private final Shape shape;
    private final Coder coder;
    private final FixedTransport transport;
    private final Map<Integer, Link> links = new HashMap<>();
    private final Map<Long, Pending> pending = new HashMap<>();
    private final CountDownLatch connected;
    private long nextId;

    CrashOnly(String name, Path folder, int f, int m, int basePort)
        throws IOException, InterruptedException {
      super(name, folder, f, basePort);
      shape = new Shape(f, m, BLOCK_BYTES);
      coder = new Coder(shape);
      connected = new CountDownLatch(shape.quorum());
      transport = client.config().transport(client.path(), client.id());
      for (int server = 0; server < shape.quorum(); server++) {
        ServerFolder own = ServerFolder.read(ServerFolder.in(folder, server));
        parts.push(new CrashOnlyServer(own, shape.fragmentBytes()));
        transport.dial(own.id(), own.listen(), this, reason -> {});
      }
      parts.push(transport);
      connected.await();
    }

    @Override
    void write(int block, byte[] bytes, Runnable done) {
      transport.post(() -> send(
          block,
          shape.m() == 1
              ? Collections.nCopies(shape.quorum(), bytes)
              : coder.fragments(coder.cut(bytes)),
          replies -> done.run()));
    }

    @Override
    void read(int block, Consumer<byte[]> done) {
      transport.post(() -> send(
          block,
          Collections.nCopies(shape.m(), new byte[0]),
          data -> done.accept(coder.join(data))));
    }

    private void send(int block, List<byte[]> fragments, Consumer<List<byte[]>> done) {
      long id = nextId++;
      pending.put(id, new Pending(fragments.size(), new TreeMap<>(), done));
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
    public void received(Link link, byte[] message, Runnable done) {
      done.run();
      Decoder in = new Decoder(message);
      long id = in.number();
      Map<Integer, byte[]> replies = pending.get(id).replies();
      replies.put(((ServerId) link.peer()).index(), in.rawArray(in.remaining()));
      if (replies.size() == pending.get(id).count()) {
        pending.remove(id).done().accept(List.copyOf(replies.values()));
      }
    }

    @Override
    public void closed(Link link) {}
  }
}
