package dev.tagma.internal.compare.contender;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.bench.CallRun;
import dev.tagma.internal.bench.CallStats;
import dev.tagma.internal.bench.ProcessUsage;
import dev.tagma.internal.compare.load.LoadMain;
import dev.tagma.internal.compare.load.LoadSpec;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.HdrHistogram.Histogram;

/** The load that a {@link LoadMain} makes, in a JVM of its own. */
final class JavaLoad implements Load {
  /** The JDK that runs the comparison also runs all the Java programs that it starts. */
  static final String JAVA =
      Path.of(System.getProperty("java.home"), "bin", "java").toString();

  private final Child child;

  /**
   * Starts the program, and waits until its clients have connected and written any initial state.
   *
   * @param options the JVM's options, which include its class path
   */
  JavaLoad(Workspace workspace, List<String> options, LoadSpec spec, List<String> addresses)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of(JAVA));
    command.addAll(options);
    // Standard output is for the answers alone.
    command.addAll(List.of("-Xlog:disable", "-Xlog:all=warning:stderr", LoadMain.class.getName()));
    command.addAll(spec.arguments());
    command.addAll(addresses);
    child = workspace.startPiped("the load generator", command);
    if (!child.readLine(COUNTED_RUN_TIMEOUT).equals(LoadMain.READY)) {
      throw child.failure("did not get ready");
    }
  }

  /** Returns the options with which a Tagma installation's launcher runs {@code tagma bench}. */
  static List<String> tagmaOptions(Path home, String classPath) {
    String architecture = System.getProperty("os.arch").replace("amd64", "x86_64");
    String platform = System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-" + architecture;
    return List.of(
        "-XX:+UseSerialGC",
        "--enable-native-access=ALL-UNNAMED",
        "-Dio.netty.jfr.enabled=false",
        "-Djava.library.path=" + home.resolve("lib").resolve(platform),
        "-Dcom.amazon.corretto.crypto.provider.useExternalLib=true",
        "-cp",
        classPath);
  }

  static String ownClassPath() {
    return System.getProperty("java.class.path");
  }

  /**
   * Returns a class path with another system's jars, and only what {@link LoadMain} needs of ours.
   */
  static String classPathWith(Path jars) {
    return Stream.of(LoadMain.class, CallRun.class, Histogram.class)
        .map(type -> type.getProtectionDomain().getCodeSource().getLocation())
        .map(location -> Path.of(URI.create(location.toString())).toString())
        .collect(
            Collectors.joining(File.pathSeparator, "", File.pathSeparator + jars.resolve("*")));
  }

  @Override
  public CallStats runFor(Duration duration) throws IOException, InterruptedException {
    return ask(LoadMain.MILLIS + " " + duration.toMillis(), duration.plus(Child.TIMEOUT));
  }

  @Override
  public CallStats runCalls(long calls) throws IOException, InterruptedException {
    return ask(LoadMain.CALLS + " " + calls, COUNTED_RUN_TIMEOUT);
  }

  private CallStats ask(String line, Duration limit) throws IOException, InterruptedException {
    child.input().write((line + "\n").getBytes(UTF_8));
    child.input().flush();
    return LoadMain.parseAnswer(child.readLine(limit));
  }

  @Override
  public Duration cpu() throws IOException {
    return ProcessUsage.of(child.handle()).cpu();
  }
}
