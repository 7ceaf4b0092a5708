package dev.tagma.internal.system.distribution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests Tagma as a Maven dependency. The artifacts are installed from a copy of the sources into a
 * Maven repository of their own, and each test builds an example from the README or the tutorial
 * against them.
 */
@Tag("long")
class MavenArtifactsIT extends ShellTestBase {
  /** The Maven repository that all tests share, since building the artifacts takes minutes. */
  private static Path repository;

  @Test
  void aProjectWithOnlyTheClientTalksToAClusterAndGetsNoReplicaCode() throws IOException {
    for (String artifact : List.of(
        "api", "common", "client", "kv", "replica", "sim", "minbft", "pbft", "zyzzyva", "usig",
        "erasure", "blocks")) {
      assertThat(jarEntries(jar(artifact, "-sources"))).anyMatch(name -> name.endsWith(".java"));
      assertThat(jarEntries(jar(artifact, "-javadoc")))
          .anyMatch(name -> name.startsWith("dev/tagma/"));
    }
    assertThat(jarEntries(jar("client", "-javadoc"))).contains("dev/tagma/client/TagmaClient.html");

    String classPath = buildApp();
    startReadmeService();

    assertThat(
            shell.run("java", "-cp", "app/target/classes:" + classPath, "App").ok())
        .isEqualTo("1\n");
    List<Path> jars = Stream.of(classPath.split(":", -1)).map(Path::of).toList();
    assertThat(jars)
        .filteredOn(jar -> jar.startsWith(groupFolder()))
        .containsExactlyInAnyOrder(jar("api", ""), jar("common", ""), jar("client", ""));
    for (Path jar : jars) {
      assertThat(jarEntries(jar))
          .noneMatch(
              name -> name.matches(
                  "(org/rocksdb|tss|dev/tagma/internal/(usig|protocol|replica|minbft|pbft|zyzzyva))/.*"));
    }
  }

  @Test
  void theTutorialRunsWordForWordOnEveryProtocol() throws IOException {
    String tutorial = Files.readString(Shell.CHECKOUT.resolve("docs/start/tutorial.md"));
    Matcher files = Pattern.compile("(?s)\n`([^`]+)`:\n\n```\\w+\n(.*?)```").matcher(tutorial);
    while (files.find()) {
      Path file = folder.resolve(files.group(1));
      Files.createDirectories(file.getParent());
      Files.writeString(file, files.group(2));
    }
    String commands = ReadmeIT.codeBlock(tutorial, "sh", "mvn -q package")
        + ReadmeIT.codeBlock(tutorial, "sh", "reconfigure");
    shell.stopOnClose("c");
    shell.export(
        "BIN", Distribution.unpack(shell, folder.resolve("opt")).resolve("bin").toString());
    shell.export("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -Dmaven.repo.local=" + repository);
    Shell.CommandResult result = shell.run(
        "sh",
        "-ec",
        "PATH=$BIN:$PATH\n"
            + commands.replace("init c", "init c --base-port " + Shell.freeBasePort()));
    assertThat(result.status()).as(result.out() + result.err()).isZero();
    assertThat(result.out())
        .containsSubsequence(
            "\n100\n30\n",
            "insufficient funds",
            "only an admin may deposit\n70\n",
            "\n40\n",
            "\n50\n",
            "\n60\n",
            "\n70\n",
            "zyzzyva5, f=1");
    assertThat(folder.resolve("target/surefire-reports/LedgerTest.txt"))
        .content()
        .contains("Tests run: 1, Failures: 0");

    String deposit = "add(tx, TOTAL, amount);";
    assertThat(failureOfLedgerWith(deposit, "")).contains("an invariant fails");
    assertThat(failureOfLedgerWith(deposit, "amount += System.nanoTime() % 2; " + deposit))
        .contains("not deterministic");
  }

  /**
   * Runs the tutorial's test with one statement of its {@code Ledger} service replaced, asserts
   * that the test fails, and returns Maven's output. The source is restored afterwards.
   */
  private String failureOfLedgerWith(String right, String wrong) throws IOException {
    Path source = folder.resolve("src/main/java/Ledger.java");
    String original = Files.readString(source);
    Files.writeString(source, original.replace(right, wrong));
    Shell.CommandResult result = shell.run("mvn", "-B", "-q", "test");
    Files.writeString(source, original);
    assertThat(result.status()).isNotZero();
    return result.out();
  }

  /**
   * Builds Tagma from a copy of the sources, and installs it into a new Maven repository. That
   * repository links to everything in the surrounding build's repository except Tagma's artifacts,
   * so that dependencies need no second download.
   */
  @BeforeAll
  static void installArtifacts(@TempDir Path shared) throws IOException {
    repository = shared.resolve("repository");
    Path buildRepository = Path.of(System.getProperty("tagma.repository"));
    linkAllBut("dev", buildRepository, repository);
    linkAllBut("tagma", buildRepository.resolve("dev"), groupFolder().getParent());
    try (Shell builder = new Shell(shared)) {
      builder.export("CHECKOUT", Shell.CHECKOUT.toString());
      builder.run("sh", "-ec", """
          tar -cf sources.tar -C "$CHECKOUT" --exclude=target --exclude=.git .
          mkdir sources
          tar -xf sources.tar -C sources
          """).ok();
      maven(
          builder,
          "sources",
          "install",
          "-Prelease",
          "-Dquick",
          "-Dmaven.test.skip",
          "--projects",
          "!deploy,!bench/compare,!bench/jmh");
    }
  }

  /**
   * Compiles the README's {@code App} in a project that depends only on the client, and returns the
   * class path that Maven resolves for that project.
   */
  private String buildApp() throws IOException {
    Path sources = Files.createDirectories(folder.resolve("app/src/main/java"));
    Files.writeString(sources.resolve("App.java"), fromReadme("class App"));
    Files.copy(
        Shell.CHECKOUT.resolve("deploy/src/test/app-pom.xml"), folder.resolve("app/pom.xml"));
    maven(
        shell,
        "app",
        "compile",
        "dependency:build-classpath",
        "-Dmdep.outputFile=class-path",
        "-Dtagma.version=" + Distribution.VERSION);
    return Files.readString(folder.resolve("app/class-path"));
  }

  /** Starts the cluster {@code c} with the README's {@code Visits} service. */
  private void startReadmeService() throws IOException {
    Files.writeString(folder.resolve("Visits.java"), fromReadme("class Visits"));
    shell
        .run("javac", "-cp", jar("api", "").toString(), "-d", "out", "Visits.java")
        .ok();
    shell.run("jar", "cf", "visits.jar", "-C", "out", ".").ok();
    shell.init("c", "--service", "Visits", "--service-jar", "visits.jar");
    shell.tagma("up", "c").ok();
  }

  private static void maven(Shell shell, String project, String... arguments) {
    List<String> command = new ArrayList<>(
        List.of("mvn", "-B", "-q", "-f", project, "-Dmaven.repo.local=" + repository));
    command.addAll(List.of(arguments));
    Shell.CommandResult result = shell.run(command.toArray(String[]::new));
    assertThat(result.status()).as(result.out() + result.err()).isZero();
  }

  /** Returns the folder of Tagma's artifacts in the test's Maven repository. */
  private static Path groupFolder() {
    return repository.resolve("dev/tagma");
  }

  private Path jar(String module, String suffix) {
    String artifact = "tagma-" + module;
    return groupFolder()
        .resolve(Path.of(
            artifact,
            Distribution.VERSION,
            artifact + "-" + Distribution.VERSION + suffix + ".jar"));
  }

  /** Returns the README's first Java code block that contains some text. */
  private static String fromReadme(String content) throws IOException {
    return ReadmeIT.codeBlock(
        Files.readString(Shell.CHECKOUT.resolve("README.md")), "java", content);
  }

  /**
   * Creates the folder {@code to}, with a symbolic link to each entry of {@code from} except the
   * entry called {@code name}.
   */
  private static void linkAllBut(String name, Path from, Path to) throws IOException {
    Files.createDirectory(to);
    if (Files.isDirectory(from)) {
      try (Stream<Path> entries = Files.list(from)) {
        for (Path entry : entries.filter(each -> !each.endsWith(name)).toList()) {
          Files.createSymbolicLink(to.resolve(entry.getFileName()), entry);
        }
      }
    }
  }

  private static List<String> jarEntries(Path jar) throws IOException {
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      return zip.stream().map(ZipEntry::getName).toList();
    }
  }
}
