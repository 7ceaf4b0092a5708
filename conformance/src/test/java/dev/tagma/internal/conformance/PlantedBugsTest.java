package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.SeedRunner;
import dev.tagma.internal.sim.protocol.RunMode;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * A check that the tests can find real bugs. Each bug in {@code planted-bugs.txt} is compiled into
 * a copy of one class, and every test that the file names for that bug must then fail.
 *
 * <p>{@code .ci/run planted} does so. A plain build checks only that each bug still fits the code.
 */
class PlantedBugsTest {
  /**
   * Matches one entry of the file: the bug's name, its class, the correct code, the code that
   * replaces it, and the "caught by" lines.
   */
  private static final Pattern BUG = Pattern.compile(
      "^## (.+)\nin (.+)\n- (.+)\n\\+ ?(.*)\n((?:caught by .+\n)+)", Pattern.MULTILINE);

  private static final Pattern TOKEN = Pattern.compile("\\w+|\\S");

  /** How many seeds the simulator may try before a bug counts as not caught by random runs. */
  private static final int RANDOM_SEEDS = 2_000;

  private static final String CLASS_PATH = System.getProperty("java.class.path");

  /**
   * One entry of {@code planted-bugs.txt}.
   *
   * @param file the source file in which the bug is planted
   * @param sound the correct code, which must occur exactly once in that file
   * @param planted the wrong code that replaces it
   * @param catchers the tests that must each fail with the bug
   */
  record Bug(String name, Path file, String sound, String planted, List<String> catchers) {
    /**
     * Returns the text of the source file with the bug planted in it. White space in the correct
     * code makes no difference, so reformatting the source does not break an entry.
     */
    String source() throws IOException {
      String pattern = TOKEN
          .matcher(sound)
          .results()
          .map(token -> Pattern.quote(token.group()))
          .collect(Collectors.joining("\\s*"));
      Matcher place = Pattern.compile(pattern).matcher(Files.readString(file));
      assertThat(place.results().count())
          .as("places in %s with: %s", file, sound)
          .isOne();
      return place.replaceFirst(Matcher.quoteReplacement(planted));
    }

    @Override
    public String toString() {
      return name;
    }
  }

  static List<Bug> bugs() throws IOException {
    String text = Files.readString(Path.of("src/test/resources/planted-bugs.txt"));
    List<Bug> bugs = BUG.matcher(text)
        .results()
        .map(bug -> new Bug(
            bug.group(1),
            sourceOf(bug.group(2)),
            bug.group(3),
            bug.group(4),
            bug.group(5)
                .lines()
                .map(line -> line.substring("caught by ".length()))
                .toList()))
        .toList();
    assertThat(bugs)
        .hasSize((int) text.lines().filter(line -> line.startsWith("## ")).count());
    return bugs;
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("bugs")
  void itStillFitsTheCode(Bug bug) throws IOException {
    assertThat(bug.source()).contains(bug.planted());
  }

  /**
   * Compiles the class with the bug, and runs each test that should catch it in a class loader that
   * finds this class first. A {@code LinkageError} does not count as catching the bug.
   */
  @ParameterizedTest(name = "{0}")
  @MethodSource("bugs")
  @Tag("nightly")
  void itIsCaught(Bug bug, @TempDir Path folder) throws Exception {
    Path source = Files.writeString(folder.resolve(bug.file().getFileName()), bug.source());
    assertThat(ToolProvider.getSystemJavaCompiler()
            .run(
                null,
                null,
                null,
                "-proc:none",
                "-cp",
                CLASS_PATH,
                "-d",
                folder.toString(),
                source.toString()))
        .isZero();
    List<URL> path = new ArrayList<>(List.of(folder.toUri().toURL()));
    for (String entry : CLASS_PATH.split(File.pathSeparator, -1)) {
      path.add(Path.of(entry).toUri().toURL());
    }
    try (URLClassLoader loader =
        new URLClassLoader(path.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
      for (String catcher : bug.catchers()) {
        Throwable failure = failureOf(loader, catcher);
        assertThat(failure)
            .as("the failure of %s, with '%s'", catcher, bug)
            .isNotNull()
            .isNotInstanceOf(LinkageError.class);
        System.out.printf(
            "%s: caught by %s: %.160s%n",
            bug, catcher, String.valueOf(failure.getMessage()).strip().replaceAll("\\s+", " "));
      }
    }
  }

  /**
   * Runs a test with the planted bug, and returns its failure, or null if it passes. The build runs
   * the same test without the bug, so a failure here is due to the bug.
   *
   * @param catcher {@code package.Class.method}, {@code random runs}, {@code random epochs} or
   *     {@code sustained faults}, followed by {@code on PROTOCOL} if the test takes a protocol
   */
  private static Throwable failureOf(ClassLoader loader, String catcher)
      throws ReflectiveOperationException {
    String[] words = catcher
        .replace("random epochs", "conformance.PlantedBugsTest$RandomRuns.runWithEpochs")
        .replace("sustained faults", "conformance.PlantedBugsTest$RandomRuns.runSustained")
        .replace("random runs", "conformance.PlantedBugsTest$RandomRuns.run")
        .split(" on ", -1);
    int dot = words[0].lastIndexOf('.');
    Class<?> type = loader.loadClass("dev.tagma.internal." + words[0].substring(0, dot));
    var constructor = type.getDeclaredConstructors()[0];
    var method = type.getDeclaredMethod(words[0].substring(dot + 1));
    constructor.setAccessible(true);
    method.setAccessible(true);
    Object instance = words.length == 1
        ? constructor.newInstance()
        : constructor.newInstance(loader
            .loadClass(ProtocolKind.class.getName())
            .getField(words[1].toUpperCase(Locale.ROOT))
            .get(null));
    try {
      method.invoke(instance);
      return null;
    } catch (InvocationTargetException e) {
      return e.getCause();
    }
  }

  /**
   * The simulator's random runs, in the form of a test class. {@link #failureOf} looks up this
   * class and its methods by their names.
   */
  record RandomRuns(ProtocolKind protocol) {
    void run() {
      campaign(RunMode.PLAIN);
    }

    void runWithEpochs() {
      campaign(RunMode.EPOCHS);
    }

    void runSustained() {
      campaign(RunMode.SUSTAINED);
    }

    /** Runs seeds in groups of 20, so that it stops soon after the first seed that fails. */
    private void campaign(RunMode mode) {
      for (long first = 1; first < RANDOM_SEEDS; first += 20) {
        assertThat(SeedRunner.run(protocol, 1, first, first + 19, mode).failures())
            .extracting(Throwable::getMessage)
            .isEmpty();
      }
    }
  }

  /**
   * Returns the source file of a class that is named relative to {@code dev.tagma.internal}. The
   * first part of the package tells the module.
   */
  private static Path sourceOf(String type) {
    String module = type.substring(0, type.indexOf('.'));
    return Path.of(
        switch (module) {
          case "minbft", "pbft", "zyzzyva" -> "../" + module;
          case "client" -> "../bft-core/client";
          case "crypto", "epoch", "message" -> "../bft-core/common";
          default -> "../bft-core/replica";
        },
        "src/main/java/dev/tagma/internal",
        type.replace('.', '/') + ".java");
  }
}
