package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.server.ClusterPlan;
import java.io.IOException;
import java.nio.file.Files;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** Follows the README's example word for word, in a folder outside the checkout. */
class ReadmeIT extends ShellTestBase {
  @Test
  void theExampleServiceRunsFromItsJarAndKeepsItsCount() throws IOException {
    String readme = Files.readString(Shell.CHECKOUT.resolve("README.md"));
    Files.writeString(folder.resolve("Counter.java"), block(readme, "java", "class Counter"));
    Files.writeString(folder.resolve("App.java"), block(readme, "java", "class App"));
    Files.createSymbolicLink(folder.resolve("tagma"), Shell.TAGMA);
    Files.createSymbolicLink(folder.resolve("deploy"), Shell.CHECKOUT.resolve("deploy"));
    String commands = block(readme, "sh", "javac")
        .replace("init c", "init c --base-port " + ClusterPlan.freePorts(3));
    shell.watch("c");

    assertThat(shell.run("sh", "-ec", commands).ok().lines()).contains("1");

    Files.delete(folder.resolve("counter.jar"));
    assertThat(shell
            .run("sh", "-ec", commands.substring(commands.indexOf("./tagma up")))
            .ok()
            .lines())
        .contains("2");

    shell.kv("get", "visits").failed(2, "runs the service 'Counter'");
    Files.writeString(folder.resolve("c/replica-1/service.jar"), "another");
    shell
        .tagma("replica", "c/replica-1")
        .failed(2, "service.jar is not the jar that cluster.yaml names");
  }

  private static String block(String markdown, String language, String content) {
    return Pattern.compile("(?s)```" + language + "\n(.*?)```")
        .matcher(markdown)
        .results()
        .map(match -> match.group(1))
        .filter(block -> block.contains(content))
        .findFirst()
        .orElseThrow();
  }
}
