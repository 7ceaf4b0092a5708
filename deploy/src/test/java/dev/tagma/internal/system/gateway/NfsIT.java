package dev.tagma.internal.system.gateway;

import static dev.tagma.internal.nfs.testing.NfsCallFailedException.assertFails;
import static dev.tagma.internal.nfs.testing.NfsClient.NFS;
import static dev.tagma.internal.nfs.testing.NfsClient.at;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.nfs.testing.NfsCallFailedException;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Tests the file system with real replica and gateway processes, through the unmodified libnfs
 * tools and a test NFS client.
 */
@Tag("long")
class NfsIT extends ShellTestBase {
  private static final int DIRECTORY_ENTRIES = 10_000;

  private GatewayProcess gateway;

  @AfterEach
  void stop() {
    if (gateway != null) {
      gateway.close();
    }
  }

  static List<ProtocolKind> protocols() {
    return allProtocolsOr(ProtocolKind.ZYZZYVA);
  }

  @ParameterizedTest
  @MethodSource("protocols")
  void libnfsCopiesListsAndPrints(ProtocolKind protocol) throws IOException {
    startClusterAndGateway(protocol);
    String name = "résumé 文件.txt";
    Files.writeString(folder.resolve("local"), "hello\n");
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      nfs.mkdir(nfs.mount("/"), "inner", 0777);
    }
    shell.export("LC_ALL", "C.UTF-8");

    assertThat(runScript("""
        nfs-cp local "$NFS/inner/NAME?$PORTS" >/dev/null
        nfs-ls "$NFS/inner?$PORTS"
        nfs-cat "$NFS/inner/NAME?$PORTS"
        """.replace("NAME", name))).endsWith(" 6 " + name + "\nhello\n");
  }

  @Test
  @Tag("nightly")
  void aFileOf200MegabytesReadsBackWithTheSameHashAndRemovingItFreesItsSpace() throws Exception {
    shell.export("TAGMA_OPTS", "");
    startClusterAndGateway(ProtocolKind.MINBFT);

    List<String> hashes = runScript("""
        head -c 200000000 /dev/urandom >large
        nfs-cp large "$NFS/./large?$PORTS" >/dev/null
        nfs-cp "$NFS/./large?$PORTS" back >/dev/null
        sha256sum <large
        sha256sum <back
        """).lines().toList();

    assertThat(hashes).hasSize(2).containsOnly(hashes.get(0));
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      Bytes root = nfs.mount("/");
      assertThat(nfs.usage(root)).containsExactly(200_000_000L, 2L);
      nfs.remove(root, "large");
      Shell.await(() -> nfs.usage(root).equals(List.of(0L, 1L)));
    }
  }

  @Test
  @Tag("nightly")
  void aListingOfTenThousandEntriesHasEachPermanentNameOnceWhileTheDirectoryChanges()
      throws Exception {
    startClusterAndGateway(ProtocolKind.PBFT);
    List<String> permanentNames =
        IntStream.range(0, DIRECTORY_ENTRIES).mapToObj(i -> "lasting-" + i).toList();
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      Bytes root = nfs.mount("/");
      // Creates the files with 100 calls in flight at a time. NFS procedure 8 is CREATE.
      for (int first = 0; first < DIRECTORY_ENTRIES; first += 50) {
        for (int i = first; i < first + 50; i++) {
          socket.send(nfs.encode(NFS, 8, at(root, "lasting-" + i).ints(1).then(Sattr.mode(0644))));
          socket.send(nfs.encode(NFS, 8, at(root, "passing-" + i).ints(1).then(Sattr.mode(0644))));
        }
        for (int i = 0; i < 100; i++) {
          socket.receive();
        }
      }

      CompletableFuture<String> listing =
          CompletableFuture.supplyAsync(() -> runScript("nfs-ls \"$NFS/?$PORTS\""));
      Random random = new Random(1);
      int rounds = 0;
      for (; !listing.isDone() && rounds < DIRECTORY_ENTRIES; rounds++) {
        nfs.remove(root, "passing-" + rounds);
        nfs.create(root, "new", 0644);
        nfs.rename(root, "new", root, permanentNames.get(random.nextInt(DIRECTORY_ENTRIES)));
      }

      assertThat(rounds).isGreaterThan(5);
      assertThat(listing
              .join()
              .lines()
              .map(line -> line.substring(line.lastIndexOf(' ') + 1))
              .filter(name -> name.startsWith("lasting"))
              .sorted()
              .toList())
          .isEqualTo(permanentNames.stream().sorted().toList());
    }
  }

  @Test
  void fileHandlesAndCachedResultsSurviveARestartOfEveryProcess() throws IOException {
    startClusterAndGateway(ProtocolKind.ZYZZYVA);
    Bytes file;
    byte[] rename;
    byte[] reply;
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      Bytes root = nfs.mount("/");
      file = nfs.create(root, "f", 0644);
      nfs.write(file, 0, Bytes.utf8("kept"));
      // NFS procedure 14 is RENAME. Running this call twice would fail, so an equal second reply
      // must be the cached result.
      rename = nfs.encode(NFS, 14, at(root, "f").then(at(root, "g")));
      reply = socket.apply(rename);
    }
    gateway.close();
    shell.killReplicas();
    shell.tagma("up", "c").ok();
    gateway = GatewayProcess.nfs(shell, "c/client");

    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      assertThat(new NfsClient(socket).read(file, 0, 9).toUtf8()).isEqualTo("kept");
      assertThat(socket.apply(rename)).isEqualTo(reply);
    }
  }

  @Test
  void aCallThatReusesAnXidRunsAgainButItsRetransmissionToANewGatewayDoesNot() throws IOException {
    shell.init("c", "--service", "fs");
    shell.tagma("up", "c").ok();
    gateway = GatewayProcess.nfs(shell, "c/client");
    Bytes root;
    byte[] create;
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      root = nfs.mount("/");
      create = nfs.encode(NFS, 8, at(root, "lock").ints(1).then(Sattr.mode(0644)));
      socket.apply(create);
      nfs.remove(root, "lock");
    }
    // The client has read the first reply, so the same bytes are now a new call, which creates the
    // file again. The client does not read this second reply.
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      socket.send(create);
      socket.awaitUnreadReply();
      gateway.close();
    }

    gateway = GatewayProcess.nfs(shell, "c/client");
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      assertThat(new NfsClient(socket).names(root)).containsExactly("lock");
      // This is a retransmission, so it gets the cached success. The NFS status is at offset 24 of
      // a reply.
      assertThat(ByteBuffer.wrap(socket.apply(create)).getInt(24)).isZero();
    }
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      assertThat(ByteBuffer.wrap(socket.apply(create)).getInt(24)).as("EEXIST").isEqualTo(17);
    }
  }

  @Test
  void aChangeCompletesAfterAnOutageThatIsLongerThanTheClientTimeout() throws Exception {
    shell.init("c", "--service", "fs");
    replaceInFile("c/client/client.yaml", "# timeout-seconds: 15", "timeout-seconds: 1");
    shell.tagma("up", "c").ok();
    Path gatewayOutput = folder.resolve("gateway.log");
    gateway = GatewayProcess.start(
        shell, "NFS", "c/client", ProcessBuilder.Redirect.to(gatewayOutput.toFile()));
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      Bytes root = mountWithRetries(nfs);
      nfs.create(root, "first", 0644);
      shell.signal(1, "STOP");
      shell.signal(2, "STOP");
      long outputSizeBefore = Files.size(gatewayOutput);
      CompletableFuture<Bytes> mkdir =
          CompletableFuture.supplyAsync(() -> nfs.mkdir(root, "d", 0755));
      while (!Files.readString(gatewayOutput)
          .substring((int) outputSizeBefore)
          .contains("calls wait for the cluster")) {
        assertThat(mkdir).isNotDone();
        TimeUnit.MILLISECONDS.sleep(10);
      }
      shell.signal(1, "CONT");
      shell.signal(2, "CONT");

      assertThat(mkdir.join()).isEqualTo(nfs.lookup(root, "d"));
    }
  }

  @Test
  void aGatewayWithAReadOnlyClientRefusesChanges() throws IOException {
    shell.init("c", "--service", "fs");
    makeClientsReadOnly(folder.resolve("c"));
    shell.tagma("up", "c").ok();
    gateway = GatewayProcess.nfs(shell, "c/client");
    try (RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      Bytes root = nfs.mount("/");
      assertFails("EROFS", () -> nfs.create(root, "f", 0644));
      assertFails("EROFS", () -> nfs.rename(root, "a", root, "b"));
      assertThat(nfs.names(root)).isEmpty();
    }
  }

  @Test
  void theGatewayRefusesAClusterThatRunsAnotherService() {
    shell.init("c");
    shell
        .tagma("gateway", "nfs", "-c", "c/client", "--port", "0")
        .assertFailed(2, "--service fs", "runs 'kv'");
  }

  /**
   * Starts a file-system cluster and its gateway. For the libnfs tools, it exports the gateway's
   * URL as {@code NFS}, and the URL's port parameters as {@code PORTS}.
   */
  private void startClusterAndGateway(ProtocolKind protocol) throws IOException {
    shell.requireTool("nfs-cp", "libnfs-utils");
    shell.useProtocol(protocol);
    shell.init("c", "--service", "fs");
    shell.tagma("up", "c").ok();
    gateway = GatewayProcess.nfs(shell, "c/client");
    shell.export("NFS", "nfs://" + GatewayProcess.HOST);
    shell.export("PORTS", "nfsport=" + gateway.port() + "&mountport=" + gateway.port());
  }

  /**
   * Runs a shell script and returns its output. The script is written to a file first, because a
   * command-line argument cannot hold non-ASCII text in every locale.
   */
  private String runScript(String lines) {
    try {
      Files.writeString(folder.resolve("script"), lines);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return shell.run("sh", "-e", "script").ok();
  }

  /**
   * Mounts the root, and retries after each EIO. A cluster that has just started may need longer
   * than a short client timeout for its first reply.
   */
  private static Bytes mountWithRetries(NfsClient nfs) {
    while (true) {
      try {
        return nfs.mount("/");
      } catch (NfsCallFailedException e) {
        assertThat(e).hasMessage("EIO");
      }
    }
  }
}
