package dev.tagma.internal.system.gateway;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.Bytes;
import dev.tagma.blocks.BlockClient;
import dev.tagma.blocks.Volume;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Tests the block store with real server processes, through its commands and unmodified NBD
 * clients.
 */
@Tag("long")
class BlocksIT extends ShellTestBase {
  private static final int MIB = 1 << 20;
  private static final int BLOCK_BYTES = 64 << 10;

  /** The fault that a test injects into server 0, which holds the first half of every block. */
  enum Fault {
    KILLED,
    CORRUPT
  }

  @BeforeEach
  void init() {
    shell
        .tagma(
            "blocks",
            "init",
            "b",
            "--f",
            "1",
            "--m",
            "2",
            "--size",
            "1G",
            "--base-port",
            "" + Shell.freeBasePort())
        .ok();
  }

  @AfterEach
  void down() {
    Thread.interrupted();
    shell.tagma("blocks", "down", "b").ok();
  }

  static List<Fault> faults() {
    List<Fault> all = List.of(Fault.values());
    return nightlyOr(all, all.subList(1, 2));
  }

  @ParameterizedTest
  @MethodSource("faults")
  void nbdClientsWorkThroughAServerFaultAndRepairThenRestoresTheServer(Fault fault)
      throws Exception {
    shell.requireTool("qemu-img", "qemu-utils");
    shell.requireTool("nbdcopy", "libnbd-bin");
    shell.requireTool("fio", "fio");
    shell.tagma("blocks", "up", "b").ok();
    Path gatewayOutput = folder.resolve("nbd.log");
    try (GatewayProcess gateway =
        GatewayProcess.nbd(shell, "b/client", ProcessBuilder.Redirect.to(gatewayOutput.toFile()))) {
      String uri = "nbd://" + GatewayProcess.HOST + ":" + gateway.port();
      Files.write(folder.resolve("first"), random(1, 16 * MIB));
      Files.write(folder.resolve("second"), random(2, 8 * MIB));
      shell.run("nbdcopy", "--flush", "first", uri).ok();

      long fragmentsBefore = serverStatistic(1, "fragments");
      CompletableFuture<Shell.CommandResult> fio = CompletableFuture.supplyAsync(() -> shell.run(
          "fio",
          "--name=unaligned",
          "--ioengine=nbd",
          "--uri=" + uri + "/disk",
          "--offset=512M",
          "--size=24M",
          "--rw=randwrite",
          "--bsrange=1000-70000",
          "--bs_unaligned",
          "--iodepth=16",
          "--fsync=50",
          "--loops=2",
          "--verify=crc32c",
          "--verify_fatal=1"));
      Shell.await(() -> fio.isDone() || serverStatistic(1, "fragments") > fragmentsBefore);
      assertThat(fio).isNotDone();
      injectFault(fault);
      assertThat(fio.join().ok()).contains("err= 0", "READ:");

      injectFault(fault);
      assertVolumeStartsWith(uri, "first", 16 * MIB);
      shell
          .run("qemu-img", "convert", "-n", "-f", "raw", "-O", "raw", "second", uri)
          .ok();
      injectFault(fault);
      assertVolumeStartsWith(uri, "second", 8 * MIB);
      shell
          .run(
              "qemu-io",
              "-f",
              "raw",
              "-c",
              "write -P 7 1073741000 824",
              "-c",
              "discard 8M 1000M",
              "-c",
              "flush",
              "-c",
              "read -P 0 8M 8M",
              "-c",
              "read -P 7 1073741000 824",
              uri)
          .ok();
      assertThat(serverStatistic(1, "fragments")).isEqualTo(8 * MIB / BLOCK_BYTES + 1);
      if (fault == Fault.CORRUPT) {
        assertThat(gatewayOutput).content().contains("server 0 sent a corrupt fragment");
      } else {
        Folders.delete(folder.resolve("b/server-0/data"));
        assertThat(shell.tagma("blocks", "up", "b").ok())
            .contains("server-0 started", "server-1 was already running");
        assertThat(blocks("status").ok()).contains("rebuilding", "can lose 0 more");
      }

      assertThat(blocks("repair", "--dry-run").status()).isEqualTo(1);
      assertThat(blocks("repair").ok()).contains("server 0: ", "Every server is sound.");
      killServer(1);
      assertVolumeStartsWith(uri, "second", 8 * MIB);
      killServer(2);
      Shell.CommandResult status = blocks("status");
      assertThat(status.status()).isEqualTo(1);
      assertThat(status.out())
          .contains("nothing listens there", "Unavailable: 2 servers serve, and it needs 3.");
    }
  }

  @Test
  void killingEveryServerLosesNoAcknowledgedWrite() throws Exception {
    int blocks = 48;
    long[] acknowledged = new long[blocks];
    long[] attempted = new long[blocks];
    for (int round = 0; round <= 3 * CHAOS_ROUNDS; round++) {
      shell.tagma("blocks", "up", "b").ok();
      List<CompletableFuture<?>> writers = new ArrayList<>();
      try (BlockClient client = BlockClient.connect(folder.resolve("b/client"))) {
        Volume disk = client.volume("disk");
        for (int block = 0; block < blocks; block++) {
          byte[] read =
              disk.read((long) block * BLOCK_BYTES, BLOCK_BYTES).join().toByteArray();
          long version = ByteBuffer.wrap(read).getLong();
          assertThat(version).isBetween(acknowledged[block], attempted[block]);
          assertThat(read)
              .isEqualTo(version == 0 ? new byte[BLOCK_BYTES] : content(block, version));
        }
        CountDownLatch enoughWrites = new CountDownLatch(300);
        for (int block = 0; block < blocks; block++) {
          writers.add(keepWriting(disk, block, attempted, acknowledged, enoughWrites));
        }
        enoughWrites.await();
        List<ProcessHandle> servers = IntStream.range(0, 4)
            .mapToObj(this::serverProcess)
            .flatMap(Optional::stream)
            .toList();
        assertThat(servers).hasSize(4).allMatch(ProcessHandle::destroyForcibly);
        IntStream.range(0, 4).forEach(this::killServer);
      }
      assertThat(writers)
          .allSatisfy(writer ->
              assertThatThrownBy(writer::join).hasMessageEndingWith("the client is closed"));
    }
  }

  @Test
  void wrongUseIsExplainedAndChangesNothing() throws IOException {
    shell
        .tagma("blocks", "init", "b", "--size", "1G")
        .assertFailed(2, "a store is never written over");
    shell.tagma("up", "b").assertFailed(2, "is a block store's folder");
    shell
        .tagma("blocks", "init", "x", "--size", "1G", "--f", "2", "--m", "2")
        .assertFailed(2, "--m must be from 3 to 32");
    shell.tagma("blocks", "init", "x", "--size", "lots").assertFailed(2, "--size: 'lots' is not");
    shell
        .tagma("blocks", "init", "x", "--size", "1G", "--hosts", "a,b")
        .assertFailed(2, "call for 4 servers");
    shell.tagma("blocks", "up", "x").assertFailed(2, "holds no server-I folder");
    shell
        .tagma("blocks", "nbd", "-c", "b", "--port", "0")
        .assertFailed(2, "not the folder of a block store's client");
    shell
        .tagma("blocks", "keygen", "b/client", "--client", "other")
        .assertFailed(2, "already exists");
    assertThat(folder.resolve("x")).doesNotExist();

    String entry = shell.tagma("blocks", "keygen", "vm", "--client", "VM").ok();
    Files.writeString(
        folder.resolve("vm/blocks.yaml"),
        Files.readString(folder.resolve("b/blocks.yaml")) + entry);
    shell
        .tagma("blocks", "repair", "-c", "vm")
        .assertFailed(2, "needs an admin, and client 'vm' is read-write");
    assertThat(shell
            .tagma("blocks", "keygen", "new", "--server", "2", "--host", "spare", "--port", "7602")
            .ok())
        .contains("- id: 2", "agreement-key");
  }

  /**
   * Writes one new version of a block after another, until a write fails. It records the block's
   * latest attempted and latest acknowledged version, and counts the latch down for each
   * acknowledgement.
   */
  private static CompletableFuture<?> keepWriting(
      Volume disk,
      int block,
      long[] attempted,
      long[] acknowledged,
      CountDownLatch acknowledgements) {
    long version = ++attempted[block];
    return disk.write((long) block * BLOCK_BYTES, Bytes.of(content(block, version)))
        .thenCompose(done -> {
          acknowledged[block] = version;
          acknowledgements.countDown();
          return keepWriting(disk, block, attempted, acknowledged, acknowledgements)
              .thenRun(() -> {});
        });
  }

  /**
   * Returns the content of one version of a block: the version number, followed by pseudo-random
   * bytes.
   */
  private static byte[] content(int block, long version) {
    return ByteBuffer.wrap(random(version << 16 | block, BLOCK_BYTES))
        .putLong(version)
        .array();
  }

  private static byte[] random(long seed, int length) {
    byte[] bytes = new byte[length];
    new SplittableRandom(seed).nextBytes(bytes);
    return bytes;
  }

  /**
   * Asserts that the volume's first {@code length} bytes equal a file, when read with qemu-img and
   * when read with nbdcopy.
   */
  private void assertVolumeStartsWith(String uri, String file, int length) {
    shell
        .run(
            "qemu-img",
            "dd",
            "-f",
            "raw",
            "-O",
            "raw",
            "bs=1M",
            "count=" + length / MIB,
            "if=" + uri,
            "of=copy")
        .ok();
    assertThat(folder.resolve("copy")).hasSameBinaryContentAs(folder.resolve(file));
    shell
        .run("sh", "-c", "nbdcopy " + uri + " - | cmp -n " + length + " " + file)
        .ok();
  }

  private void injectFault(Fault fault) throws IOException {
    if (fault == Fault.KILLED) {
      killServer(0);
    } else {
      Path fragments = folder.resolve("b/server-0/data/fragments");
      Files.write(fragments, random(3, (int) Files.size(fragments)), StandardOpenOption.WRITE);
    }
  }

  private void killServer(int index) {
    Shell.kill(LocalProcess.blockServer(folder.resolve("b/server-" + index)));
  }

  /** Returns the process of a block server, or nothing if that server is not running. */
  private Optional<ProcessHandle> serverProcess(int index) {
    return Shell.processHandle(LocalProcess.blockServer(folder.resolve("b/server-" + index)));
  }

  /** Returns a number that {@code tagma blocks status --json} shows for one server. */
  private long serverStatistic(int server, String field) {
    try {
      return new ObjectMapper()
          .readTree(blocks("status", "--json").ok())
          .get("servers")
          .get(server)
          .get(field)
          .asLong();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private Shell.CommandResult blocks(String command, String... options) {
    return shell.tagma(
        Stream.concat(Stream.of("blocks", command, "-c", "b/client"), Stream.of(options))
            .toArray(String[]::new));
  }
}
