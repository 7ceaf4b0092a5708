package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Follows the README's example word for word, in a folder outside the checkout. */
class ReadmeIT extends ShellTestBase {
  @Test
  void theExampleKeepsItsCountAndItsJar() throws IOException {
    String commands = runExample(ProtocolKind.MINBFT);

    Files.delete(folder.resolve("counter.jar"));
    assertThat(shell
            .run("sh", "-ec", commands.substring(commands.indexOf("./tagma up")))
            .ok()
            .lines())
        .contains("2");
    shell.kv("get", "visits").failed(2, "this cluster runs 'Counter'");
    Files.writeString(folder.resolve("c/replica-1/service.jar"), "another");
    shell
        .tagma("replica", "c/replica-1")
        .failed(2, "service.jar is not the jar that cluster.yaml names");
  }

  static List<ProtocolKind> protocols() {
    return allOr(ProtocolKind.ZYZZYVA5);
  }

  @ParameterizedTest
  @MethodSource("protocols")
  @Tag("long")
  void theProtocolsNameIsAllThatChanges(ProtocolKind protocol) throws IOException {
    runExample(protocol);

    assertThat(log(0)).contains(Spelling.of(protocol) + ", f=1");
  }

  /** Returns the commands that it ran. */
  private String runExample(ProtocolKind protocol) throws IOException {
    String readme = Files.readString(Shell.CHECKOUT.resolve("README.md"));
    Files.writeString(folder.resolve("Counter.java"), block(readme, "java", "class Counter"));
    Files.writeString(folder.resolve("App.java"), block(readme, "java", "class App"));
    Files.createSymbolicLink(folder.resolve("tagma"), Shell.TAGMA);
    Files.createSymbolicLink(folder.resolve("deploy"), Shell.CHECKOUT.resolve("deploy"));
    String commands = block(readme, "sh", "javac")
        .replace("init c", "init c --base-port " + Shell.freePorts())
        .replace("--protocol minbft", "--protocol " + Spelling.of(protocol));
    shell.watch("c");

    assertThat(shell.run("sh", "-ec", commands).ok().lines()).contains("1");
    return commands;
  }

  static String block(String markdown, String language, String content) {
    return Pattern.compile("(?s)```" + language + "\n(.*?)```")
        .matcher(markdown)
        .results()
        .map(match -> match.group(1))
        .filter(block -> block.contains(content))
        .findFirst()
        .orElseThrow();
  }
}
