package dev.tagma.internal.blocks.host;

import dev.tagma.blocks.BlockClient;
import dev.tagma.internal.blocks.client.StoreRepair;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.process.FreePorts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * A block store for tests, with f=1 and m=2, whose four servers run in this JVM on real ports and
 * disks.
 */
final class LocalBlockStore implements AutoCloseable {
  static final int BLOCK_BYTES = 4096;
  static final int SIZE = (1 << 20) + 512;

  final Path folder;

  private final Map<Integer, RunningBlockServer> servers = new HashMap<>();

  LocalBlockStore(Path folder) throws IOException {
    this.folder = folder;
    int port = FreePorts.find(4, 24_000);
    BlockStoreCreator.create(
        folder,
        new CodeParameters(1, 2, BLOCK_BYTES),
        new TreeMap<>(Map.of("disk", (long) SIZE, "huge", 1L << 50)),
        IntStream.range(0, 4).mapToObj(i -> new Address("127.0.0.1", port + i)).toList());
  }

  void start(int... indices) throws IOException {
    for (int index : indices) {
      servers.put(index, RunningBlockServer.start(BlockServerFolder.read(server(index)), () -> {}));
    }
  }

  void stop(int index) {
    servers.remove(index).close();
  }

  Path server(int index) {
    return BlockServerFolder.in(folder, index);
  }

  Path client() {
    return folder.resolve("client");
  }

  BlockClient connect() {
    return BlockClient.connect(client());
  }

  StoreRepair.Outcome repair() throws IOException, InterruptedException {
    return repair(StoreRepair.Mode.REPAIR);
  }

  StoreRepair.Outcome repair(StoreRepair.Mode mode) throws IOException, InterruptedException {
    try (BlockClientRuntime runtime = new BlockClientRuntime(BlockClientFolder.read(client()))) {
      return runtime.await((core, then, otherwise) ->
          new StoreRepair(core, mode, runtime.catalogue(), percent -> {}, then, otherwise).start());
    }
  }

  /** Edits {@code blocks.yaml}, and copies it into every server's and client's folder. */
  void reconfigure(UnaryOperator<String> change) throws IOException {
    String text = change.apply(Files.readString(folder.resolve(BlockStoreFile.NAME)));
    Files.writeString(folder.resolve(BlockStoreFile.NAME), text);
    for (Path member : Folders.list(folder).stream().filter(Files::isDirectory).toList()) {
      Files.writeString(member.resolve(BlockStoreFile.NAME), text);
    }
  }

  @Override
  public void close() {
    servers.values().forEach(RunningBlockServer::close);
  }
}
