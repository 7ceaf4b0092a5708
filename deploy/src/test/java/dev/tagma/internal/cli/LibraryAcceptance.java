package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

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
import org.junit.jupiter.api.Test;

/** Installs the artifacts from a copy of the sources, and builds the docs' examples on them. */
class LibraryAcceptance extends ShellTestBase {
  @Test
  void aProjectWithOnlyTheClientTalksToAClusterAndGetsNoReplicaCode() throws IOException {
    install();
    for (String artifact : List.of(
        "api", "wire", "client", "kv", "replica", "sim", "minbft", "pbft", "zyzzyva", "usig",
        "erasure", "blocks")) {
      assertThat(entries(jar(artifact, "-sources"))).anyMatch(name -> name.endsWith(".java"));
      assertThat(entries(jar(artifact, "-javadoc")))
          .anyMatch(name -> name.startsWith("dev/tagma/"));
    }
    assertThat(entries(jar("client", "-javadoc"))).contains("dev/tagma/client/TagmaClient.html");

    String classPath = buildApp();
    startCounter();

    assertThat(
            shell.run("java", "-cp", "app/target/classes:" + classPath, "App").ok())
        .isEqualTo("1\n");
    List<Path> jars = Stream.of(classPath.split(":", -1)).map(Path::of).toList();
    assertThat(jars)
        .filteredOn(jar -> jar.startsWith(group()))
        .containsExactlyInAnyOrder(jar("api", ""), jar("wire", ""), jar("client", ""));
    for (Path jar : jars) {
      assertThat(entries(jar))
          .noneMatch(
              name -> name.matches(
                  "(org/rocksdb|tss|dev/tagma/internal/(usig|protocol|replica|minbft|pbft|zyzzyva))/.*"));
    }
  }

  @Test
  void theTutorialRunsWordForWordOnEveryProtocol() throws IOException {
    install();
    String tutorial = Files.readString(Shell.CHECKOUT.resolve("docs/tutorial.md"));
    Matcher files = Pattern.compile("(?s)\n`([^`]+)`:\n\n```\\w+\n(.*?)```").matcher(tutorial);
    while (files.find()) {
      Path file = folder.resolve(files.group(1));
      Files.createDirectories(file.getParent());
      Files.writeString(file, files.group(2));
    }
    String commands = ReadmeIT.block(tutorial, "sh", "mvn -q package")
        + ReadmeIT.block(tutorial, "sh", "reconfigure");
    shell.watch("c");
    shell.export(
        "BIN", Archive.unpack(shell, folder.resolve("opt")).resolve("bin").toString());
    shell.export(
        "MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -Dmaven.repo.local=" + folder.resolve("repository"));
    Shell.Ran ran = shell.run(
        "sh",
        "-ec",
        "PATH=$BIN:$PATH\n"
            + commands.replace("init c", "init c --base-port " + Shell.freePorts()));
    assertThat(ran.status()).as(ran.out() + ran.err()).isZero();
    assertThat(ran.out())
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

  private String failureOfLedgerWith(String right, String wrong) throws IOException {
    Path source = folder.resolve("src/main/java/Ledger.java");
    String original = Files.readString(source);
    Files.writeString(source, original.replace(right, wrong));
    Shell.Ran ran = shell.run("mvn", "-B", "-q", "test");
    Files.writeString(source, original);
    assertThat(ran.status()).isNotZero();
    return ran.out();
  }

  /** The repository links to all that the build's own has, except Tagma. */
  private void install() throws IOException {
    Path own = Path.of(System.getProperty("tagma.repository"));
    linkAllBut("dev", own, folder.resolve("repository"));
    linkAllBut("tagma", own.resolve("dev"), group().getParent());
    shell.export("CHECKOUT", Shell.CHECKOUT.toString());
    shell.run("sh", "-ec", """
        tar -cf sources.tar -C "$CHECKOUT" --exclude=target --exclude=.git .
        mkdir sources
        tar -xf sources.tar -C sources
        """).ok();
    maven(
        "sources",
        "install",
        "-Prelease",
        "-Dquick",
        "-Dmaven.test.skip",
        "--projects",
        "!deploy,!bench/jmh");
  }

  /** Returns the class path that Maven gives it. */
  private String buildApp() throws IOException {
    Path sources = Files.createDirectories(folder.resolve("app/src/main/java"));
    Files.writeString(sources.resolve("App.java"), fromReadme("class App"));
    Files.copy(
        Shell.CHECKOUT.resolve("deploy/src/test/app-pom.xml"), folder.resolve("app/pom.xml"));
    maven(
        "app",
        "compile",
        "dependency:build-classpath",
        "-Dmdep.outputFile=class-path",
        "-Dtagma.version=" + Archive.VERSION);
    return Files.readString(folder.resolve("app/class-path"));
  }

  private void startCounter() throws IOException {
    Files.writeString(folder.resolve("Counter.java"), fromReadme("class Counter"));
    shell
        .run("javac", "-cp", jar("api", "").toString(), "-d", "out", "Counter.java")
        .ok();
    shell.run("jar", "cf", "counter.jar", "-C", "out", ".").ok();
    shell.init("c", "--service", "Counter", "--service-jar", "counter.jar");
    shell.tagma("up", "c").ok();
  }

  private void maven(String project, String... arguments) {
    List<String> command = new ArrayList<>(List.of(
        "mvn", "-B", "-q", "-f", project, "-Dmaven.repo.local=" + folder.resolve("repository")));
    command.addAll(List.of(arguments));
    Shell.Ran ran = shell.run(command.toArray(String[]::new));
    assertThat(ran.status()).as(ran.out() + ran.err()).isZero();
  }

  private Path group() {
    return folder.resolve("repository/dev/tagma");
  }

  private Path jar(String module, String suffix) {
    String artifact = "tagma-" + module;
    return group()
        .resolve(
            Path.of(artifact, Archive.VERSION, artifact + "-" + Archive.VERSION + suffix + ".jar"));
  }

  private static String fromReadme(String content) throws IOException {
    return ReadmeIT.block(Files.readString(Shell.CHECKOUT.resolve("README.md")), "java", content);
  }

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

  private static List<String> entries(Path jar) throws IOException {
    try (ZipFile zip = new ZipFile(jar.toFile())) {
      return zip.stream().map(ZipEntry::getName).toList();
    }
  }
}
