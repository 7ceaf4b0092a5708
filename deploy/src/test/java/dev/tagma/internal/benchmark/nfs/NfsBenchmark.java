package dev.tagma.internal.benchmark.nfs;

import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.testing.Prerequisite;
import java.io.IOException;
import java.nio.file.Files;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * A benchmark that compares the file system under MinBFT and PBFT with the same service
 * unreplicated, and with NFS-Ganesha on the same disk. It runs {@link NfsServerComparison} in new
 * namespaces, which needs root. {@code mvn verify -Pbenchmark} runs it, and prints the figures.
 */
@Timeout(value = 30, unit = TimeUnit.MINUTES)
class NfsBenchmark extends ShellTestBase {
  private static final String GANESHA_CONFIG = """
      NFS_CORE_PARAM {
        Protocols = 3; NFS_Port = 2049; MNT_Port = 2050;
        Enable_UDP = false; Enable_NLM = false; Enable_RQUOTA = false;
      }
      NFSv4 { Graceless = true; RecoveryRoot = "%1$s/recovery"; }
      EXPORT {
        Export_Id = 1; Path = "%1$s/export"; Protocols = 3; Access_Type = RW; Squash = No_Root_Squash;
        FSAL { Name = VFS; }
      }
      """;

  /**
   * A shell script that starts all four servers, and then runs its arguments as a command with the
   * servers' addresses appended. Ganesha needs a portmapper, so the script runs in network, mount
   * and process namespaces of its own. All its processes end with those namespaces.
   */
  private static final String START_SERVERS_SCRIPT = """
      ip link set lo up
      mount -t tmpfs tmpfs /run
      mkdir export recovery /run/rpcbind
      rpcbind
      ganesha.nfsd -f "$PWD/ganesha.conf" -L "$PWD/ganesha.log" -p "$PWD/ganesha.pid"
      servers="ganesha:2049:2050:$PWD/export"
      port=2051
      for cluster in none minbft pbft; do
        "$TAGMA" up $cluster
        "$TAGMA" gateway nfs -c $cluster/client --port $port | { read -r _; touch $cluster.ready; cat >/dev/null; } &
        until [ -e $cluster.ready ]; do sleep 0.1; done
        servers="$servers $cluster:$port:$port:/"
        port=$((port + 1))
      done
      "$@" $servers
      """;

  @Test
  void compareWithGaneshaOnAndrewAndPostMark() throws IOException {
    shell.requireTool("ganesha.nfsd", "nfs-ganesha-vfs");
    shell.requireTool("rpcbind", "rpcbind");
    Prerequisite.assume(
        shell.run("unshare", "--net", "--mount", "true").status() == 0,
        "this benchmark needs root");
    Files.writeString(folder.resolve("ganesha.conf"), GANESHA_CONFIG.formatted(folder));
    shell.export("TAGMA", Shell.TAGMA.toString());
    shell.export("TAGMA_OPTS", "");
    ClusterCreator.create(folder.resolve("none"), ClusterPlan.unreplicated("fs", Durability.SYNC));
    shell
        .tagma(
            "init",
            "minbft",
            "--protocol",
            "minbft",
            "--usig",
            "nonsecure",
            "--service",
            "fs",
            "--base-port",
            "7400")
        .ok();
    shell
        .tagma("init", "pbft", "--protocol", "pbft", "--service", "fs", "--base-port", "7500")
        .ok();

    Stream<String> inNamespaces = Stream.of(
        "unshare",
        "--net",
        "--mount-proc",
        "--pid",
        "--kill-child",
        "sh",
        "-ec",
        START_SERVERS_SCRIPT,
        "sh");
    Stream<String> javaCommand = Stream.of(Shell.javaCommand(
            NfsServerComparison.class,
            Shell.CHECKOUT.resolve("bft-core/common/src/main/java").toString()))
        .filter(option -> !option.startsWith("-XX:TieredStop"));
    System.out.print(shell
        .run(Stream.concat(inNamespaces, javaCommand).toArray(String[]::new))
        .ok());
  }
}
