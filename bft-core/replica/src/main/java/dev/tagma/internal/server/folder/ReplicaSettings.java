package dev.tagma.internal.server.folder;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.stage.ThreadWorkers;
import dev.tagma.internal.store.CacheSizes;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * The settings in {@code replica.yaml}, apart from the replica id.
 *
 * @param host the host to listen on, if it differs from the replica's host in the configuration
 * @param timeoutMillis how long a request may wait for the primary before this replica complains,
 *     while no slots are committing or executing. Under load the wait is longer
 * @param workers how many commands may run at once
 * @param cacheMib the memory for the store's caches and buffers, or empty for the default
 * @param scrubMibPerSecond how fast the background scrub reads the state, or 0 for no background
 *     scrub
 * @param scrubHours the time from the end of one scrub to the start of the next
 * @param recoveryWaitSeconds the longest that a recovery is put off while another replica is
 *     missing or recovering
 * @param metrics the address of the metrics endpoint, or empty for none
 */
public record ReplicaSettings(
    Optional<String> host,
    Durability durability,
    int timeoutMillis,
    int workers,
    Optional<Integer> cacheMib,
    int scrubMibPerSecond,
    int scrubHours,
    int recoveryWaitSeconds,
    Optional<Address> metrics,
    UsigSettings usig) {
  private static final int FORMAT = 1;
  private static final int SCRUB_MIB_PER_SECOND = 8;
  private static final int SCRUB_HOURS = 24;
  private static final int RECOVERY_WAIT_SECONDS = 300;

  static YamlSection open(Path file) {
    YamlFile.requireExists(file, "a replica's", "init", "replica-0");
    return YamlFile.read(
        file,
        FORMAT,
        "id",
        "durability",
        "listen",
        "timeout-millis",
        "workers",
        "cache-mib",
        "scrub-mib-per-second",
        "scrub-hours",
        "recovery-wait-seconds",
        "metrics-port",
        "metrics-listen",
        "usig");
  }

  static ReplicaSettings read(YamlSection file, ReplicaId id) {
    return new ReplicaSettings(
        file.find("listen").map(host -> host.as(Address::parseHost)),
        file.find("durability")
            .map(setting -> setting.choice(Durability.class))
            .orElse(Durability.SYNC),
        file.find("timeout-millis")
            .map(setting -> setting.integer(200, 3_600_000))
            .orElse(OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS),
        file.find("workers")
            .map(setting -> setting.integer(1, ThreadWorkers.MAX_WORKERS))
            .orElse(
                Math.min(Runtime.getRuntime().availableProcessors(), ThreadWorkers.MAX_WORKERS)),
        file.find("cache-mib")
            .map(setting -> setting.integer(CacheSizes.MIN_MIB, CacheSizes.MAX_MIB)),
        file.find("scrub-mib-per-second")
            .map(setting -> setting.integer(0, 1_024))
            .orElse(SCRUB_MIB_PER_SECOND),
        file.find("scrub-hours").map(setting -> setting.integer(1, 8_760)).orElse(SCRUB_HOURS),
        file.find("recovery-wait-seconds")
            .map(setting -> setting.integer(0, 86_400))
            .orElse(RECOVERY_WAIT_SECONDS),
        file.find("metrics-port")
            .map(port -> new Address(
                file.find("metrics-listen")
                    .map(host -> host.as(Address::parseHost))
                    .orElse(Address.LOOPBACK),
                port.integer(1, 65_535))),
        UsigSettings.read(file.get("usig"), id));
  }

  /** Returns the sizes of the store's caches, after checking that this JVM has room for them. */
  public CacheSizes cacheSizes() {
    cacheMib.ifPresent(mib -> ConfigException.require(
        mib <= CacheSizes.jvmLimitMib(),
        ("cache-mib in %s is %s, but the JVM's largest heap has only %s MiB, which also limits the"
                + " caches; lower cache-mib, or raise -Xmx in TAGMA_OPTS")
            .formatted(ReplicaFolder.FILE, mib, CacheSizes.jvmLimitMib())));
    return cacheMib.map(CacheSizes::ofMib).orElse(CacheSizes.byDefault());
  }

  /** Writes a new {@code replica.yaml}, with explanatory comments, into a replica's folder. */
  public static void write(
      Path path, ReplicaId id, Durability durability, OptionalInt metricsPort, UsigSettings usig)
      throws IOException {
    String text = """
        # A Tagma replica. Its secret keys are in keys/, and all that it has voted for is in data/.
        # Never run a copy of this folder, and never put an older data/ back.
        format: %s
        # Its id in cluster.yaml.
        id: %s
        # sync: the log is synced before each vote is sent, and survives a power cut.
        # os:   it is not, and survives only a crash of the process.
        durability: %s
        # The address to listen on, if that is not this replica's host in cluster.yaml.
        # listen: "0.0.0.0"
        # How long an idle primary may keep a request waiting, before this replica complains of it.
        timeout-millis: %s
        # How many commands may run at once, if their footprints allow it (default: one for each core).
        # workers: 16
        # The memory for all caches of the stored state, in MiB. It must not exceed the JVM's -Xmx.
        # cache-mib: %s
        # How fast the stored state is scrubbed in the background (0: never), and the pause between passes.
        # scrub-mib-per-second: %s
        # scrub-hours: %s
        # How long a recovery is put off while another replica is missing or recovering.
        # recovery-wait-seconds: %s
        # Where /metrics and /health are served. They ask for no password, so think before you open them up.
        %s
        # metrics-listen: "127.0.0.1"
        %s""".formatted(
            FORMAT,
            id.index(),
            EnumNames.of(durability),
            OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS,
            CacheSizes.DEFAULT_MIB,
            SCRUB_MIB_PER_SECOND,
            SCRUB_HOURS,
            RECOVERY_WAIT_SECONDS,
            metricsPort.isPresent()
                ? "metrics-port: " + metricsPort.getAsInt()
                : "# metrics-port: 7499",
            usig.text());
    Folders.replace(path.resolve(ReplicaFolder.FILE), text.getBytes(UTF_8));
  }
}
