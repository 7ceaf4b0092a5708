package dev.tagma.internal.blocks.host;

import dev.tagma.blocks.BlockClient;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.client.Repair;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.StoreFile;
import dev.tagma.internal.blocks.session.BlockSession;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.FreePorts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** A store with f=1 and m=2, whose servers run in this JVM on real ports and disks. */
final class LocalStore implements AutoCloseable {
  static final int BLOCK_BYTES = 4096;
  static final int SIZE = (1 << 20) + 512;

  final Path folder;

  private final Map<Integer, RunningServer> servers = new HashMap<>();

  LocalStore(Path folder) throws IOException {
    this.folder = folder;
    int port = FreePorts.find(4, 24_000);
    StoreCreator.create(
        folder,
        new Shape(1, 2, BLOCK_BYTES),
        new TreeMap<>(Map.of("disk", (long) SIZE, "huge", 1L << 50)),
        IntStream.range(0, 4).mapToObj(i -> new Address("127.0.0.1", port + i)).toList());
  }

  void start(int... indices) throws IOException {
    for (int index : indices) {
      servers.put(index, RunningServer.start(ServerFolder.read(server(index)), () -> {}));
    }
  }

  void stop(int index) {
    servers.remove(index).close();
  }

  Path server(int index) {
    return ServerFolder.in(folder, index);
  }

  Path client() {
    return folder.resolve("client");
  }

  BlockClient connect() {
    return BlockClient.connect(client());
  }

  Repair.Outcome repair() throws IOException, InterruptedException {
    return repair(Repair.Mode.MEND);
  }

  Repair.Outcome repair(Repair.Mode mode) throws IOException, InterruptedException {
    try (BlockSession session = new BlockSession(BlockClientFolder.read(client()))) {
      return session.await((exchange, then, otherwise) ->
          new Repair(exchange, mode, session.catalogue(), percent -> {}, then, otherwise).start());
    }
  }

  /** Changes the store's file, and gives every folder a copy. */
  void reconfigure(UnaryOperator<String> change) throws IOException {
    String text = change.apply(Files.readString(folder.resolve(StoreFile.NAME)));
    Files.writeString(folder.resolve(StoreFile.NAME), text);
    for (Path member : Folders.list(folder).stream().filter(Files::isDirectory).toList()) {
      Files.writeString(member.resolve(StoreFile.NAME), text);
    }
  }

  @Override
  public void close() {
    servers.values().forEach(RunningServer::close);
  }
}
