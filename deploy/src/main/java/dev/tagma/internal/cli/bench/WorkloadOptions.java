package dev.tagma.internal.cli.bench;

import dev.tagma.internal.bench.NullWorkload;
import dev.tagma.internal.bench.Workload;
import dev.tagma.internal.bench.YcsbWorkload;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.EnumNames;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/**
 * The options that choose the calls which a benchmark's clients make: calls of given sizes to the
 * null service, or a YCSB workload on the key-value store.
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

  Workload workload() {
    if (ycsb == null) {
      ConfigException.require(keys == null, "--keys is for --ycsb");
      return new NullWorkload(
          OptionValues.requireInRange("--request", request, 0, Limits.PAYLOAD_BYTES),
          OptionValues.requireInRange("--reply", reply, 0, Limits.PAYLOAD_BYTES),
          readOnly);
    }
    ConfigException.require(
        request == 0 && reply == 0 && !readOnly,
        "--ycsb has calls of its own; leave out --request, --reply and --read-only");
    return new YcsbWorkload(
        EnumNames.choose(YcsbWorkload.Mix.class, ycsb),
        OptionValues.requireInRange(
            "--keys", Objects.requireNonNullElse(keys, DEFAULT_KEYS), 1, 100_000_000));
  }

  int requestBytes() {
    return ycsb == null ? request : YcsbWorkload.RECORD_BYTES;
  }
}
