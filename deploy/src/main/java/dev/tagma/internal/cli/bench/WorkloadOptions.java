package dev.tagma.internal.cli.bench;

import dev.tagma.internal.bench.CallGenerator;
import dev.tagma.internal.bench.GeneratedWorkload;
import dev.tagma.internal.bench.NullWorkload;
import dev.tagma.internal.bench.Workload;
import dev.tagma.internal.bench.YcsbWorkload;
import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.EnumNames;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/**
 * The options that choose a benchmark's service and calls: calls of given sizes to the null
 * service, a YCSB workload on the key-value store, or the calls of a user's generators to any
 * service.
 */
final class WorkloadOptions {
  private static final int DEFAULT_KEYS = 100_000;

  @Option(
      names = "--request",
      paramLabel = "B",
      description = "Bytes in each request (default: 0).")
  private int request;

  @Option(names = "--reply", paramLabel = "B", description = "Bytes in each reply (default: 0).")
  private int reply;

  @Option(
      names = "--read-only",
      description = "Sends queries, which take one round trip, in place of commands.")
  private boolean readOnly;

  @Option(
      names = "--ycsb",
      paramLabel = "A|B|C",
      description = "Runs a YCSB workload on the key-value store, with 50, 95 or 100 reads in 100.")
  private @Nullable String ycsb;

  @Option(
      names = "--keys",
      paramLabel = "N",
      description = "YCSB's records, of 1,000 bytes each (default: 100000).")
  private @Nullable Integer keys;

  @Option(
      names = "--service",
      paramLabel = "CLASS",
      description = "The service that --commands and --queries call.")
  private @Nullable String service;

  @Option(
      names = "--service-jar",
      paramLabel = "JAR",
      description = "The jar that holds the service's class, and all that it needs but Tagma.")
  private @Nullable Path serviceJar;

  @Option(
      names = "--commands",
      paramLabel = "CLASS",
      description = "A Function<RandomGenerator, Bytes> that makes the commands.")
  private @Nullable String commands;

  @Option(
      names = "--queries",
      paramLabel = "CLASS",
      description = "One that makes the queries. With both, half of the calls are queries.")
  private @Nullable String queries;

  @Option(
      names = "--generator-jar",
      paramLabel = "JAR",
      description = "The jar that holds those two classes (default: the service's).")
  private @Nullable Path generatorJar;

  /** Returns the service that a new cluster must run. */
  String service() {
    if (!hasGenerators()) {
      return ycsb == null ? "null" : "kv";
    }
    if (service == null) {
      throw new ConfigException("name the service with --service CLASS --service-jar JAR");
    }
    return ServiceSpec.parseName(service);
  }

  Optional<Path> serviceJar() {
    return Optional.ofNullable(serviceJar);
  }

  Workload forNewCluster() {
    return workload("");
  }

  /**
   * Returns the workload for a running cluster. It refuses calls that are meant for another
   * service, and any that could change the cluster's data unless the user has allowed that.
   */
  Workload forRunningCluster(String runningService, boolean allowsWrites) {
    // The random part keeps the records apart from the user's keys, and from other benchmarks'.
    String keyPrefix = "tagma-bench/" + UUID.randomUUID() + "/";
    Workload workload = workload(keyPrefix);
    if (hasGenerators()) {
      ConfigException.require(
          commands == null || allowsWrites,
          "--commands would change this cluster's data for good. Add --allow-writes if you want that, or send only --queries");
    } else if (ycsb != null) {
      ConfigException.require(
          ClientFolderOption.KV_SERVICE_NAMES.contains(runningService),
          "--ycsb needs the key-value store, and this cluster runs '" + runningService + "'");
      ConfigException.require(
          allowsWrites,
          "--ycsb would write its records to this cluster, under keys of its own, and delete them at the end. Add --allow-writes if you want that");
      System.err.println("The records' keys begin with " + keyPrefix
          + ". They stay if the benchmark is cut short.");
    } else {
      ConfigException.require(
          runningService.equals("null"),
          "this cluster runs '" + runningService
              + "'; say what to call with --commands, --queries or --ycsb");
    }
    return workload;
  }

  int requestBytes() {
    return ycsb == null ? request : YcsbWorkload.RECORD_BYTES;
  }

  private boolean hasGenerators() {
    return commands != null || queries != null;
  }

  private Workload workload(String keyPrefix) {
    ConfigException.require(keys == null || ycsb != null, "--keys is for --ycsb");
    boolean describesNullCalls = request != 0 || reply != 0 || readOnly;
    if (hasGenerators()) {
      ConfigException.require(
          !describesNullCalls && ycsb == null,
          "a generator has calls of its own; leave out --request, --reply, --read-only and --ycsb");
      return generated();
    }
    ConfigException.require(
        service == null && serviceJar == null && generatorJar == null,
        "name the class that makes the calls, with --commands or --queries");
    if (ycsb == null) {
      return new NullWorkload(
          OptionValues.requireInRange("--request", request, 0, Limits.PAYLOAD_BYTES),
          OptionValues.requireInRange("--reply", reply, 0, Limits.PAYLOAD_BYTES),
          readOnly);
    }
    ConfigException.require(
        !describesNullCalls,
        "--ycsb has calls of its own; leave out --request, --reply and --read-only");
    return new YcsbWorkload(
        EnumNames.choose(YcsbWorkload.Mix.class, ycsb),
        OptionValues.requireInRange(
            "--keys", Objects.requireNonNullElse(keys, DEFAULT_KEYS), 1, 100_000_000),
        keyPrefix);
  }

  private Workload generated() {
    ClassLoader loader = CallGenerator.loaderOf(Optional.ofNullable(generatorJar)
        .or(this::serviceJar)
        .orElseThrow(() -> new ConfigException("name the generator's jar with --generator-jar")));
    List<CallGenerator> generators = new ArrayList<>();
    if (commands != null) {
      generators.add(CallGenerator.load(loader, commands, false));
    }
    if (queries != null) {
      generators.add(CallGenerator.load(loader, queries, true));
    }
    return new GeneratedWorkload(generators);
  }
}
