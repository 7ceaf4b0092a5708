package dev.tagma.internal.server.folder;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.usig.daemon.UnixSockets;
import dev.tagma.internal.yaml.TextFile;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.LoggerFactory;

/**
 * Manages the files that are staged in a replica's {@code next/} folder: keys, trusted counters'
 * settings and service jars. Each replaces the file in use when the replica enters an epoch that
 * names it. If a crash interrupts the replacement, the next start completes it.
 *
 * <p>Keys and counter settings are in numbered subfolders, one for each <i>attempt</i> at a
 * configuration change.
 */
public final class StagedFiles {
  private static final String COUNTER_FILE = "usig.yaml";
  /**
   * An empty file in an attempt's folder, which says that the replica restarts its stream with
   * those keys, and so gets an empty log.
   */
  private static final String RESTART_STREAM_FILE = "afresh";

  private static final int FORMAT = 1;

  /**
   * Matches the {@code usig} section of {@code replica.yaml}: its first line, and the indented
   * lines that follow.
   */
  private static final Pattern USIG_SECTION = Pattern.compile(
      "^usig *:.*\\R?(?:(?:#.*\\R|[ \\t]*\\R)*+[ \\t].*\\R?)*",
      Pattern.MULTILINE | Pattern.CASE_INSENSITIVE);

  /** The settings of a staged trusted counter, and the attempt's folder that holds them. */
  private record StagedCounter(Path attempt, UsigSettings settings) {}

  private StagedFiles() {}

  /** Stages a trusted counter, by writing its key and how to reach it into an attempt's folder. */
  public static void addCounter(Path attempt, UsigPin pin, UsigSettings settings)
      throws IOException {
    String text =
        "# Once an epoch pins this counter, these settings go into replica.yaml.\nformat: " + FORMAT
            + "\n" + YamlSetting.hexLine("usig-key", pin.key()) + settings.text();
    Folders.replace(attempt.resolve(COUNTER_FILE), text.getBytes(UTF_8));
  }

  /**
   * Generates and stages fresh keys for a recovering replica's key renewal.
   *
   * @param restartsStream whether the replica restarts its stream, with an empty log, once an epoch
   *     names these keys
   */
  public static KeyFolder addKeys(ReplicaFolder folder, boolean restartsStream) throws IOException {
    StagingFolder next = StagingFolder.of(folder.path());
    Path attempt = next.newAttempt();
    if (restartsStream) {
      Files.createFile(attempt.resolve(RESTART_STREAM_FILE));
    }
    KeyFolder keys = new KeyFolder(attempt);
    keys.generate(folder.id().toString());
    Folders.syncTree(attempt);
    Folders.sync(next.path());
    Folders.sync(folder.path());
    return keys;
  }

  /** Stages a service jar in a replica's folder, under the jar's hash. */
  public static void addJar(Path replica, Path jar) throws IOException {
    Path next = Files.createDirectories(StagingFolder.of(replica).path());
    Folders.replace(next.resolve(ServiceSpec.hashOf(jar) + ".jar"), Files.readAllBytes(jar));
  }

  /**
   * Returns the settings of the counter that the current epoch pins for a member. They come from
   * {@code next/} if they are still staged, and otherwise from {@code replica.yaml}.
   */
  public static UsigSettings usigSettings(ReplicaFolder folder) {
    return stagedSettings(folder, folder.cluster()).orElse(folder.settings().usig());
  }

  /**
   * Returns whether a replica has a counter that is staged together with keys, as a replacement's
   * is, and the current epoch pins none of its staged counters.
   */
  static boolean hasUnpinnedCounter(ReplicaFolder folder) {
    return findStagedCounter(folder, folder.cluster()).isEmpty()
        && StagingFolder.of(folder.path()).attempts().stream()
            .anyMatch(attempt ->
                new KeyFolder(attempt).exists() && counterFile(attempt).isPresent());
  }

  /**
   * Throws unless a replica has the keys and the trusted counter that the next configuration names
   * for it, either in use or staged. The replica must be a member of that configuration.
   */
  public static void check(ReplicaFolder folder, ClusterConfig next) {
    ReplicaId id = folder.id();
    if (!new KeyFolder(folder.path()).belongsTo(next, id)) {
      Path attempt = StagingFolder.of(folder.path())
          .attemptOf(next, id)
          .orElseThrow(
              () -> new ConfigException("it does not have the keys that it would be given"));
      new KeyFolder(attempt).tls(next, id);
    }
    if (next.hasSameCounter(id, folder.cluster())) {
      ConfigException.require(
          !next.protocol().needsUsig() || next.continuesStream(id, folder.cluster()),
          "its counter has been used without a stream, so it needs a new one");
    } else {
      StagedCounter counter = findStagedCounter(folder, next)
          .orElseThrow(
              () -> new ConfigException("it does not have the counter that it would be given"));
      // The result is not needed yet. This throws if replica.yaml could not be rewritten.
      withUsig(folder, counter.settings());
      if (next.member(id).usig().backend() == UsigBackend.NONSECURE) {
        UsigKeys.readNonsecureKey(new KeyFolder(counter.attempt()), next, id);
      } else {
        counter.settings().readToken(folder.path());
        Path socket = folder.path().resolve(counter.settings().socket());
        ConfigException.require(
            // A vchan carries one connection, which may be the running replica's.
            counter.settings().backend() == UsigBackend.XEN
                ? Files.exists(socket)
                : isServed(socket),
            "its new counter does not listen at " + socket
                + "; start it there with 'tagma switch-counter' or 'tagma usig'");
      }
    }
  }

  /** Returns whether a process listens on a socket. A killed counter leaves its socket's file. */
  private static boolean isServed(Path socket) {
    try {
      return UnixSockets.isServed(socket);
    } catch (IOException unreachable) {
      return false;
    }
  }

  /**
   * Returns the jar from which a replica would run a service: a staged jar with the service's hash
   * if there is one, and otherwise its {@code service.jar}.
   */
  public static Path jar(ReplicaFolder folder, ServiceSpec service) {
    return StagingFolder.of(folder.path()).entries().stream()
        .filter(entry -> entry.toString().toLowerCase(Locale.ROOT).endsWith(".jar")
            && service.jar().filter(ServiceSpec.hashOf(entry)::equals).isPresent())
        .findFirst()
        .orElse(folder.path().resolve(ReplicaFolder.SERVICE_JAR));
  }

  /**
   * Moves the staged keys, counter settings and jar that the current epoch names into use. The
   * replica must be a member, and must not be running.
   *
   * @param withEmptyLog whether staged keys replace the log by an empty one as they are put into
   *     use
   */
  public static void promote(ReplicaFolder folder, boolean withEmptyLog) throws IOException {
    ClusterConfig cluster = folder.cluster();
    StagingFolder next = StagingFolder.of(folder.path());
    KeyFolder own = new KeyFolder(folder.path());
    Optional<Path> keys = next.attemptOf(cluster, folder.id());
    Optional<StagedCounter> counter = findStagedCounter(folder, cluster);

    if (keys.isPresent()) {
      // The log is emptied before the keys move. After a crash in between, the keys are still
      // staged, so the next start empties it again.
      if (withEmptyLog) {
        ReplicaFolder.createLog(folder.path(), cluster, folder.id());
      }
      new KeyFolder(keys.get()).moveKeysTo(own);
    }
    if (counter.isPresent()) {
      new KeyFolder(counter.get().attempt()).move(UsigKeys.FILE, own);
      Folders.replace(
          folder.path().resolve(ReplicaFolder.FILE),
          withUsig(folder, counter.get().settings()).getBytes(UTF_8));
    }
    Path jar = jar(folder, cluster.service());
    if (jar.startsWith(next.path())) {
      Folders.move(jar, folder.path().resolve(ReplicaFolder.SERVICE_JAR));
    }
    if (keys.isPresent()) {
      // A counter that is staged alone may wait for the admins for days, and so must outlast the
      // key renewals of proactive recoveries. Staged keys must not, since an intruder may know
      // them.
      next.deleteUpTo(
          keys.get(),
          attempt -> new KeyFolder(attempt).exists() || counterFile(attempt).isEmpty());
    }
    if (counter.isPresent()) {
      next.deleteUpTo(counter.get().attempt(), unused -> true);
    }
  }

  /**
   * Returns whether the staged keys that the current epoch names were made to restart the stream
   * with.
   */
  static boolean restartsStream(ReplicaFolder folder) {
    return StagingFolder.of(folder.path())
        .attemptOf(folder.cluster(), folder.id())
        .filter(attempt -> Files.exists(attempt.resolve(RESTART_STREAM_FILE)))
        .isPresent();
  }

  /**
   * Returns whether the current epoch pins a staged counter, on which the replica has no stream
   * yet.
   */
  static boolean hasNewCounter(ReplicaFolder folder) {
    return findStagedCounter(folder, folder.cluster()).isPresent()
        && !continuesStreamOfOldKeys(folder);
  }

  /**
   * Returns whether the replica's stream continues from the last epoch that named its old keys. If
   * so, its counter is not new, even if {@code next/} holds settings for that counter.
   */
  private static boolean continuesStreamOfOldKeys(ReplicaFolder folder) {
    KeyFolder old = new KeyFolder(folder.path());
    return old.exists()
        && folder
            .epochs()
            .lastWithSigningKey(folder.id(), old.signingKey())
            .filter(earlier -> folder.cluster().continuesStream(folder.id(), earlier))
            .isPresent();
  }

  /** Returns the settings of the staged counter that a configuration pins, if there is one. */
  public static Optional<UsigSettings> stagedSettings(ReplicaFolder folder, ClusterConfig cluster) {
    return findStagedCounter(folder, cluster).map(StagedCounter::settings);
  }

  /** Returns the key of the counter that is staged in an attempt's folder, if there is one. */
  public static Optional<Bytes> counterKey(Path attempt) {
    return counterFile(attempt).map(file -> file.get("usig-key").hexUpTo(UsigPin.MAX_KEY_BYTES));
  }

  /** Returns the staged counter that a configuration pins for the replica, if there is one. */
  private static Optional<StagedCounter> findStagedCounter(
      ReplicaFolder folder, ClusterConfig cluster) {
    for (Path attempt : StagingFolder.of(folder.path()).attempts()) {
      Optional<YamlSection> file = counterFile(attempt)
          .filter(each -> each.get("usig-key")
              .hexUpTo(UsigPin.MAX_KEY_BYTES)
              .equals(cluster.member(folder.id()).usig().key()));
      if (file.isPresent()) {
        return Optional.of(
            new StagedCounter(attempt, UsigSettings.read(file.get().get("usig"), folder.id())));
      }
    }
    return Optional.empty();
  }

  /**
   * Reads the counter settings in an attempt's folder, if it has any. An unreadable file is skipped
   * with a warning, since a file that a power cut has torn must not stop a replica that does not
   * need it.
   */
  private static Optional<YamlSection> counterFile(Path attempt) {
    if (!Files.exists(attempt.resolve(COUNTER_FILE))) {
      return Optional.empty();
    }
    try {
      YamlSection file = YamlFile.read(attempt.resolve(COUNTER_FILE), FORMAT, "usig-key", "usig");
      file.get("usig-key").hexUpTo(UsigPin.MAX_KEY_BYTES);
      return Optional.of(file);
    } catch (ConfigException e) {
      LoggerFactory.getLogger(StagedFiles.class)
          .warn("a staged counter's settings cannot be read, and are ignored: {}", e.getMessage());
      return Optional.empty();
    }
  }

  /**
   * Returns the text of {@code replica.yaml} with its {@code usig} section replaced, and everything
   * else as the operator wrote it.
   */
  private static String withUsig(ReplicaFolder folder, UsigSettings settings) {
    Path file = folder.path().resolve(ReplicaFolder.FILE);
    Matcher section = USIG_SECTION.matcher(TextFile.read(file));
    ConfigException.require(section.find(), file + " must have 'usig:' at the start of a line");
    return section.replaceFirst(Matcher.quoteReplacement(settings.text()));
  }
}
