package dev.tagma.internal.blocks.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.blocks.BlockClient;
import dev.tagma.blocks.BlockException;
import dev.tagma.blocks.Volume;
import dev.tagma.internal.blocks.client.ServerStatuses;
import dev.tagma.internal.blocks.client.StoreRepair;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.BlockStoreConfig;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests of the public client against block servers on real ports and disks. */
class LocalBlockStoreTest {
  private static final Bytes HELLO = Bytes.utf8("hello");

  private LocalBlockStore store;

  @BeforeEach
  void create(@TempDir Path folder) throws IOException {
    store = new LocalBlockStore(folder);
  }

  @AfterEach
  void close() {
    store.close();
  }

  @Test
  void eachVolumeKeepsItsBytesUpToItsLastAcrossARestart() throws IOException {
    store.start(0, 1, 2, 3);
    Bytes all = KeyFolder.random(LocalBlockStore.SIZE);
    try (BlockClient client = store.connect()) {
      assertThat(client.volumes()).containsExactly("disk", "huge");
      Volume disk = client.volume("Disk");
      Volume huge = client.volume("huge");
      CompletableFuture.allOf(
              disk.write(0, all), huge.write(huge.size() - 5, HELLO), huge.write(1L << 40, HELLO))
          .join();
      huge.trim(0, huge.size() - 2).join();
      for (int server = 0; server < 4; server++) {
        store.stop(server);
        store.start(server);
      }
      assertThat(disk.read(0, LocalBlockStore.SIZE).join()).isEqualTo(all);
      assertThat(huge.read(1L << 40, 5).join()).isEqualTo(Bytes.of(new byte[5]));
      assertThat(huge.read(huge.size() - 5, 5).join().toUtf8()).isEqualTo("\0\0\0lo");
      assertThat(disk.read(disk.size(), 0).join()).isEqualTo(Bytes.EMPTY);
    }
  }

  @Test
  void concurrentRewritesUndoNoneOfAWritersWrites() throws Exception {
    store.start(0, 1, 2, 3);
    FutureTask<Boolean> rewrites = new FutureTask<>(() -> {
      for (int i = 0; i < 10; i++) {
        store.repair(StoreRepair.Mode.REWRITE);
      }
      return true;
    });
    try (BlockClient client = store.connect()) {
      Volume disk = client.volume("disk");
      new Thread(rewrites).start();
      while (!rewrites.isDone()) {
        Bytes bytes = KeyFolder.random(32 * LocalBlockStore.BLOCK_BYTES);
        disk.write(0, bytes).join();
        assertThat(disk.read(0, bytes.size()).join().equals(bytes))
            .as("the write has stayed")
            .isTrue();
      }
    }
    rewrites.get();
  }

  @Test
  void aServerWhoseIndexHasSilentlyLostWritesDoesNotStart() throws IOException {
    store.start(0, 1, 2, 3);
    try (BlockClient client = store.connect()) {
      for (int i = 0; i < 10; i++) {
        client
            .volume("disk")
            .write(0, KeyFolder.random(LocalBlockStore.BLOCK_BYTES))
            .join();
      }
    }
    // Copy the data while the server runs, as a crash would leave it. A clean stop would empty
    // RocksDB's write-ahead log.
    Path data = store.server(0).resolve("data");
    Folders.copy(data, store.folder.resolve("crashed"));
    store.stop(0);
    Folders.delete(data);
    Files.move(store.folder.resolve("crashed"), data);
    Path log = Folders.list(data.resolve("index")).stream()
        .filter(file -> file.toString().endsWith(".log"))
        .reduce((older, newer) -> newer)
        .orElseThrow();
    byte[] bytes = Files.readAllBytes(log);
    bytes[bytes.length / 2] ^= 1;
    Files.write(log, bytes);
    assertThatThrownBy(() -> store.start(0))
        .hasMessageContainingAll("has lost writes that it had synced", "tagma blocks repair");
  }

  @Test
  void invalidCallsThrowAtOnceAndClosingFailsOutstandingCalls() {
    BlockClient client = store.connect();
    Volume disk = client.volume("disk");
    assertThatThrownBy(() -> client.volume("disc"))
        .hasMessage("there is no volume 'disc'; there are: disk, huge");
    assertThatThrownBy(() -> disk.write(disk.size() - 4, HELLO).join())
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("not within volume 'disk'");
    assertThatThrownBy(() -> disk.trim(1, Long.MAX_VALUE).join())
        .isInstanceOf(IllegalArgumentException.class);
    assertThatThrownBy(() -> client.volume("huge").read(0, Integer.MAX_VALUE).join())
        .hasMessageContaining("one call takes up to");

    List<CompletableFuture<?>> waiting = List.of(
        disk.read(0, LocalBlockStore.SIZE), disk.write(0, HELLO), disk.trim(0, disk.size()));
    client.close();
    assertThat(Stream.concat(waiting.stream(), Stream.of(disk.read(0, 1))))
        .allSatisfy(call -> assertThatThrownBy(call::join)
            .cause()
            .isInstanceOf(BlockException.class)
            .hasMessage("the client is closed"));
  }

  @Test
  void aCallWithoutAQuorumNamesTheServersThatAreDown() {
    try (BlockClient client = BlockClient.connect(store.client(), Duration.ofMillis(200))) {
      assertThatThrownBy(client.volume("disk").read(0, 1)::join)
          .hasMessageContainingAll("block 0 of volume 'disk': too few servers", "server 3: ");
    }
  }

  @Test
  void aReadOnlyClientCanReadButCannotWriteEvenIfItsOwnConfigSaysAdmin() throws IOException {
    Path folder = store.folder.resolve("auditor");
    String entry =
        BlockStoreCreator.createClient(folder, new ClientId("auditor"), Caller.Role.READ_ONLY);
    store.reconfigure(text -> text + entry);
    store.start(0, 1, 2, 3);
    try (BlockClient writer = store.connect();
        BlockClient reader = BlockClient.connect(folder)) {
      writer.volume("disk").write(0, HELLO).join();
      assertThat(reader.volume("disk").read(0, 5).join()).isEqualTo(HELLO);
      assertThatThrownBy(reader.volume("disk").trim(0, 5)::join)
          .hasMessageEndingWith("client 'auditor' is read-only");
    }
    store.reconfigure(text -> text.replace("role: read-only", "role: admin"));
    try (BlockClient selfPromoted = BlockClient.connect(folder)) {
      assertThatThrownBy(selfPromoted.volume("disk").write(0, HELLO)::join)
          .hasMessageContaining("says that this client is read-only");
    }
  }

  @Test
  void allServersCanBeReplacedOneAtATimeWithNewKeys() throws Exception {
    store.start(0, 1, 2, 3);
    Bytes bytes = KeyFolder.random(20 * LocalBlockStore.BLOCK_BYTES);
    try (BlockClient client = store.connect()) {
      client.volume("disk").write(0, bytes).join();
    }
    for (int index = 0; index < 4; index++) {
      BlockStoreConfig.ServerEntry old =
          BlockStoreFile.read(store.folder).servers().get(index);
      String oldEntry = BlockStoreFile.entry(index, old);
      IntStream.range(0, 4).forEach(store::stop);
      Folders.delete(store.server(index));
      String entry =
          BlockStoreCreator.createServer(store.server(index), new ServerId(index), old.address());
      store.reconfigure(text -> text.replace(oldEntry, entry));
      store.start(0, 1, 2, 3);
      assertThat(store.repair().rebuilt()).containsExactly(index);
    }
    store.stop(0);
    try (BlockClient client = store.connect()) {
      assertThat(client.volume("disk").read(0, bytes.size()).join()).isEqualTo(bytes);
    }
  }

  @Test
  void aServerRefusesDataOrKeysThatAreNotItsOwnAndASecondProcess() throws IOException {
    Folders.delete(BlockServerFolder.data(store.server(0)));
    Folders.copy(BlockServerFolder.data(store.server(1)), BlockServerFolder.data(store.server(0)));
    assertThatThrownBy(() -> store.start(0))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("that of another server or store");

    Files.copy(
        store.server(1).resolve("keys/agreement.key"),
        store.server(2).resolve("keys/agreement.key"),
        StandardCopyOption.REPLACE_EXISTING);
    assertThatThrownBy(() -> store.start(2))
        .hasMessageContaining("agreement.key is not the key that blocks.yaml lists for server 2");

    store.start(1);
    assertThatThrownBy(() -> store.start(1))
        .hasMessageContaining("another server is already running");

    Files.writeString(BlockServerFolder.data(store.server(3)).resolve("index/CURRENT"), "garbage");
    assertThatThrownBy(() -> store.start(3))
        .hasMessageEndingWith("start the server again, and run 'tagma blocks repair'");
  }

  @Test
  void aClientWithAnotherBlockSizeIsRefused() throws Exception {
    store.start(0);
    store.reconfigure(text -> text.replace("block-size: 4K", "block-size: 8K"));
    try (BlockClientRuntime runtime =
        new BlockClientRuntime(BlockClientFolder.read(store.client()))) {
      String reason;
      do {
        reason = runtime.await(ServerStatuses::poll).silent().get(0);
      } while (!reason.contains("its blocks.yaml has other settings"));
      assertThat(runtime.await(ServerStatuses::poll).statuses()).isEmpty();
    }
  }

  @Test
  void theConfigFileToleratesByteOrderMarksCaseAndWindowsLineEnds() throws IOException {
    BlockStoreConfig clean = BlockStoreFile.read(store.folder);
    store.reconfigure(text -> "\uFEFF"
        + text.replace("4K", "4 kib")
            .replace("\"disk\"", "Disk")
            .replace("block-size", "Block_Size")
            .replace("role: admin", "role: ADMIN")
            .replace("\n", "\r\n\r\n"));
    assertThat(BlockStoreFile.read(store.folder)).isEqualTo(clean);
  }

  @ParameterizedTest
  @CsvSource(delimiter = '|', textBlock = """
      format: 1 | format: 2 | this release reads format 1
      m: 2 | m: 1 | is not a whole number from 2 to 32
      m: 2 | m: 3 | f and m call for 5 servers, and it lists 4
      block-size: 4K | block-size: 12K | must be a power of two
      size: 1P | size: 1000 | must be a multiple of 512
      name: "huge" | name: DISK | an earlier entry has the same
      id: 3 | id: 2 | an earlier entry has the same
      """)
  void aMistakeInTheConfigFileIsReportedWithItsLine(String right, String wrong, String problem)
      throws IOException {
    store.reconfigure(text -> text.replace(right, wrong));
    assertThatThrownBy(store::connect)
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageMatching(".*blocks.yaml:[0-9]+: .*")
        .hasMessageContaining(problem);
  }
}
