package dev.tagma.internal.system.distribution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Tests the README's example by running it word for word, in a folder outside the checkout. */
class ReadmeIT extends ShellTestBase {
  @Test
  @Tag("jdk")
  void theExampleKeepsItsStateAcrossARestartAndRunsOnlyItsOwnCopyOfTheJar() throws IOException {
    String commands = runExample(ProtocolKind.MINBFT);

    Files.delete(folder.resolve("visits.jar"));
    assertThat(shell
            .run("sh", "-ec", commands.substring(commands.indexOf("./tagma up")))
            .ok()
            .lines())
        .contains("2");
    shell.kv("get", "visits").assertFailed(2, "this cluster runs 'Visits'");
    Files.writeString(folder.resolve("c/replica-1/service.jar"), "another");
    shell
        .tagma("replica", "c/replica-1")
        .assertFailed(2, "service.jar is not the jar that cluster.yaml names");
  }

  static List<ProtocolKind> protocols() {
    return allProtocolsOr(ProtocolKind.ZYZZYVA5);
  }

  @ParameterizedTest
  @MethodSource("protocols")
  @Tag("long")
  void theExampleRunsOnAnotherProtocolWithOnlyTheProtocolNameChanged(ProtocolKind protocol)
      throws IOException {
    runExample(protocol);

    assertThat(replicaOutput(0)).contains(EnumNames.of(protocol) + ", f=1");
  }

  /**
   * Runs the README's example on a protocol and on free ports, and returns the shell commands that
   * it ran.
   */
  private String runExample(ProtocolKind protocol) throws IOException {
    String readme = Files.readString(Shell.CHECKOUT.resolve("README.md"));
    Files.writeString(folder.resolve("Visits.java"), codeBlock(readme, "java", "class Visits"));
    Files.writeString(folder.resolve("App.java"), codeBlock(readme, "java", "class App"));
    Files.createSymbolicLink(folder.resolve("tagma"), Shell.TAGMA);
    Files.createSymbolicLink(folder.resolve("deploy"), Shell.CHECKOUT.resolve("deploy"));
    String commands = codeBlock(readme, "sh", "javac")
        .replace("init c", "init c --base-port " + Shell.freeBasePort())
        .replace("--protocol minbft", "--protocol " + EnumNames.of(protocol));
    shell.stopOnClose("c");

    assertThat(shell.run("sh", "-ec", commands).ok().lines()).contains("1");
    return commands;
  }

  /**
   * Returns the first fenced code block of a Markdown text that is in this language and contains
   * {@code content}.
   */
  static String codeBlock(String markdown, String language, String content) {
    return Pattern.compile("(?s)```" + language + "\n(.*?)```")
        .matcher(markdown)
        .results()
        .map(match -> match.group(1))
        .filter(block -> block.contains(content))
        .findFirst()
        .orElseThrow();
  }
}
