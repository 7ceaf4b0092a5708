package dev.tagma.internal.compare.contender;

import dev.tagma.internal.compare.load.LoadSpec;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.IntStream;

/**
 * Four BFT-SMaRt replicas that run its benchmark server, which stores nothing. Its clients do not
 * sign, and its log is in memory.
 *
 * @param checkout a checkout of BFT-SMaRt in which {@code ./gradlew installDist} has run
 */
public record BftSmart(Path checkout) {
  private static final int REPLICAS = 4;

  /** The first five tune it for throughput. The next two are defaults that the docs rely on. */
  private static final Map<String, String> SETTINGS = Map.of(
      "system.numrepliers", "0",
      "system.totalordermulticast.maxbatchsize", "4096",
      "system.totalordermulticast.maxBatchSizeInBytes", "8000000",
      "system.totalordermulticast.timeout", "10000",
      "system.communication.useControlFlow", "0",
      "system.communication.useSignatures", "0",
      "system.totalordermulticast.log_to_disk", "false",
      "system.communication.bindaddress", "127.0.0.1");

  private static final String INSTALLATION = "build/install/library";

  public BftSmart {
    ConfigException.require(
        Files.exists(checkout.resolve(INSTALLATION).resolve("lib/BFT-SMaRt.jar")),
        checkout + " has no " + INSTALLATION
            + "/lib/BFT-SMaRt.jar; run './gradlew installDist' in it");
  }

  public Contender start(Workspace workspace, LoadSpec load)
      throws IOException, InterruptedException {
    Path jars = checkout.resolve(INSTALLATION).resolve("lib");
    // BFT-SMaRt reads the folder "config" in its working directory.
    Path config = workspace.folder().resolve("config");
    writeConfig(config);
    List<Child> replicas = new ArrayList<>();
    for (int i = 0; i < REPLICAS; i++) {
      List<String> command = new ArrayList<>(List.of(JavaLoad.JAVA));
      command.addAll(options(jars.resolve("*").toString()));
      // Its id, how many operations lie between its reports, and the sizes of a reply and the
      // state.
      command.addAll(List.of(
          "bftsmart.demo.microbenchmarks.ThroughputLatencyServer",
          Integer.toString(i),
          "100000",
          "0",
          "0",
          "false",
          "nosig"));
      replicas.add(workspace.start("replica-" + i, command));
    }
    for (Child replica : replicas) {
      replica.await("get ready", () -> replica.output().contains("Ready to process operations"));
    }
    String version = Programs.commit(workspace, checkout)
        .map(commit -> "at commit " + commit)
        .orElse("of an unknown commit");
    return new Contender(
        new ChildServers("BFT-SMaRt " + version, replicas),
        new JavaLoad(
            workspace, options(JavaLoad.classPathWith(jars)), load, List.of(config.toString())));
  }

  private static List<String> options(String classPath) {
    return List.of(
        "-Xms512m",
        "-Xmx1g",
        "-XX:+UseParallelGC",
        "-Djava.security.properties=config/java.security",
        "-Dlogback.configurationFile=config/logback.xml",
        "-cp",
        classPath);
  }

  private void writeConfig(Path config) throws IOException {
    Folders.copy(checkout.resolve(INSTALLATION).resolve("config"), config);
    // An earlier run may have left this, with its addresses.
    Files.deleteIfExists(config.resolve("currentView"));

    Path file = config.resolve("system.config");
    Properties settings = new Properties();
    try (Reader in = Files.newBufferedReader(file)) {
      settings.load(in);
    }
    settings.putAll(SETTINGS);
    Files.write(
        file,
        settings.stringPropertyNames().stream()
            .map(name -> name + " = " + settings.getProperty(name))
            .toList());

    int ports = Workspace.freePorts(2 * REPLICAS);
    Files.write(
        config.resolve("hosts.config"),
        IntStream.range(0, REPLICAS)
            .mapToObj(i -> i + " 127.0.0.1 " + (ports + 2 * i) + " " + (ports + 2 * i + 1))
            .toList());
  }
}
