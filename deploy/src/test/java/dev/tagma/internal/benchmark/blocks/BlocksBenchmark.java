package dev.tagma.internal.benchmark.blocks;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.testing.Prerequisite;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * A benchmark that compares the block store with two baselines that tolerate only crashes. It runs
 * {@link BlockStoreComparison} in a new network namespace, which needs root. {@code mvn verify
 * -Pbenchmark} runs it, and prints the figures.
 */
@Timeout(value = 30, unit = TimeUnit.MINUTES)
class BlocksBenchmark extends ShellTestBase {
  @Test
  void compareWithCrashOnlyErasureCodingAndReplication() {
    shell.requireTool("tc", "iproute2");
    Prerequisite.assume(
        shell.run("unshare", "--net", "true").status() == 0, "this benchmark needs root");
    if (Runtime.version().feature() >= 25) {
      shell.export("JDK_JAVA_OPTIONS", "--add-modules jdk.incubator.vector");
    }
    Stream<String> inANamespace =
        Stream.of("unshare", "--net", "sh", "-ec", "ip link set lo up mtu 1500; exec \"$@\"", "sh");
    Stream<String> javaCommand = Stream.of(
            Shell.javaCommand(BlockStoreComparison.class, "1", "2", "3"))
        .filter(option -> !option.startsWith("-XX:TieredStop"));
    System.out.print(shell
        .run(Stream.concat(inANamespace, javaCommand).toArray(String[]::new))
        .ok());
  }
}
