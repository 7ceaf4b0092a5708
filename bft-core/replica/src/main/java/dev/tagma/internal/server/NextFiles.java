package dev.tagma.internal.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.TextFile;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/**
 * What waits in a replica's {@code next/}: keys, a counter's settings and service jars. Each takes
 * the place of the old one when the replica comes to an epoch that names it. A crash at any step
 * leaves the rest to be done at the next start.
 */
public final class NextFiles {
  private static final String COUNTER = "usig.yaml";
  private static final String AFRESH = "afresh";
  private static final int FORMAT = 1;

  /** The section {@code usig} of {@code replica.yaml}: its first line, and the indented ones. */
  private static final Pattern USIG_SECTION = Pattern.compile(
      "^usig *:.*\\R?(?:(?:#.*\\R|[ \\t]*\\R)*+[ \\t].*\\R?)*",
      Pattern.MULTILINE | Pattern.CASE_INSENSITIVE);

  private record Counter(Path attempt, UsigSettings settings) {}

  private NextFiles() {}

  /** Records in an attempt's folder how its counter is reached. */
  public static void addCounter(Path attempt, UsigPin pin, UsigSettings settings)
      throws IOException {
    Files.writeString(
        attempt.resolve(COUNTER),
        "# Once an epoch pins this counter, these settings go into replica.yaml.\nformat: " + FORMAT
            + "\n" + Setting.hexLine("usig-key", pin.key()) + settings.text());
  }

  /**
   * Gives a recovering replica keys to ask for.
   *
   * @param afresh whether its stream is to begin anew with them
   */
  static KeyFolder addKeys(ReplicaFolder folder, boolean afresh) throws IOException {
    NextFolder next = NextFolder.of(folder.path());
    Path attempt = next.newAttempt();
    if (afresh) {
      Files.createFile(attempt.resolve(AFRESH));
    }
    KeyFolder keys = new KeyFolder(attempt);
    keys.generate(folder.id().toString());
    Folders.syncTree(attempt);
    Folders.sync(next.path());
    Folders.sync(folder.path());
    return keys;
  }

  /** Gives a replica a jar that it does not run yet. */
  public static void addJar(Path replica, Path jar) throws IOException {
    Path next = Files.createDirectories(NextFolder.of(replica).path());
    Folders.replace(next.resolve(Services.hash(jar) + ".jar"), Files.readAllBytes(jar));
  }

  /** Returns the settings of a member's counter in the current epoch, wherever they are by now. */
  public static UsigSettings usig(ReplicaFolder folder) {
    return counter(folder, folder.cluster())
        .map(Counter::settings)
        .orElse(folder.settings().usig());
  }

  /** Returns whether a replica has been given a counter that the current epoch does not pin. */
  static boolean awaitsCounter(ReplicaFolder folder) {
    return counter(folder, folder.cluster()).isEmpty()
        && NextFolder.of(folder.path()).attempts().stream()
            .anyMatch(attempt -> counterFile(attempt).isPresent());
  }

  /** Throws unless a replica has all that it would need in a configuration that keeps it. */
  static void check(ReplicaFolder folder, Cluster next) {
    ReplicaId id = folder.id();
    if (!new KeyFolder(folder.path()).areOf(next, id)) {
      Path attempt = NextFolder.of(folder.path())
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
      Counter counter = counter(folder, next)
          .orElseThrow(
              () -> new ConfigException("it does not have the counter that it would be given"));
      withUsig(folder, counter.settings());
      if (next.member(id).usig().backend() == UsigBackend.NONSECURE) {
        UsigKeys.read(new KeyFolder(counter.attempt()), next, id);
      } else {
        counter.settings().readToken(folder.path());
        Path socket = folder.path().resolve(counter.settings().socket());
        ConfigException.require(
            Files.exists(socket),
            "its new counter does not listen at " + socket + "; start it with 'tagma usig'");
      }
    }
  }

  /** Returns the jar that a replica would run a service from. */
  public static Path jar(ReplicaFolder folder, ServiceSpec service) {
    return NextFolder.of(folder.path()).entries().stream()
        .filter(entry -> entry.toString().toLowerCase(Locale.ROOT).endsWith(".jar")
            && service.jar().filter(Services.hash(entry)::equals).isPresent())
        .findFirst()
        .orElse(folder.path().resolve(ReplicaFolder.SERVICE_JAR));
  }

  /** Puts in place what the current epoch names. The replica is a member, and is not running. */
  static void promote(ReplicaFolder folder) throws IOException {
    Cluster cluster = folder.cluster();
    NextFolder next = NextFolder.of(folder.path());
    KeyFolder own = new KeyFolder(folder.path());
    Optional<Path> keys = next.attemptOf(cluster, folder.id());
    Optional<Counter> counter = counter(folder, cluster);

    if (keys.isPresent()) {
      // Keys that have never signed have no promise to keep, but a counter's stream must go on.
      if (!cluster.protocol().needsUsig()
          || Files.exists(keys.get().resolve(AFRESH))
          || (counter.isPresent() && !hasServedOldKeys(folder))) {
        ReplicaFolder.createLog(folder.path(), cluster, folder.id());
      }
      new KeyFolder(keys.get()).replace(own);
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
    for (Path done :
        Stream.concat(keys.stream(), counter.map(Counter::attempt).stream()).toList()) {
      next.dropUpTo(done);
      Folders.sync(next.path());
    }
  }

  /**
   * Returns whether its counter was pinned beside the keys that it is giving up, whatever
   * {@code next/} says.
   */
  private static boolean hasServedOldKeys(ReplicaFolder folder) {
    KeyFolder old = new KeyFolder(folder.path());
    return old.exists()
        && folder
            .epochs()
            .lastWith(folder.id(), old.signingKey())
            .filter(earlier -> folder.cluster().continuesStream(folder.id(), earlier))
            .isPresent();
  }

  private static Optional<Counter> counter(ReplicaFolder folder, Cluster cluster) {
    for (Path attempt : NextFolder.of(folder.path()).attempts()) {
      Optional<Section> file = counterFile(attempt)
          .filter(each -> each.get("usig-key")
              .hexUpTo(UsigPin.MAX_KEY_BYTES)
              .equals(cluster.member(folder.id()).usig().key()));
      if (file.isPresent()) {
        return Optional.of(
            new Counter(attempt, UsigSettings.read(file.get().get("usig"), folder.id())));
      }
    }
    return Optional.empty();
  }

  /** A file that a power cut has torn must not stop a replica that has no need of it. */
  private static Optional<Section> counterFile(Path attempt) {
    if (!Files.exists(attempt.resolve(COUNTER))) {
      return Optional.empty();
    }
    try {
      Section file = YamlFile.read(attempt.resolve(COUNTER), FORMAT, "usig-key", "usig");
      file.get("usig-key").hexUpTo(UsigPin.MAX_KEY_BYTES);
      return Optional.of(file);
    } catch (ConfigException e) {
      LoggerFactory.getLogger(NextFiles.class).warn("this is passed over: {}", e.getMessage());
      return Optional.empty();
    }
  }

  /** Returns {@code replica.yaml} with another counter, and all else as its operator wrote it. */
  private static String withUsig(ReplicaFolder folder, UsigSettings settings) {
    Path file = folder.path().resolve(ReplicaFolder.FILE);
    Matcher section = USIG_SECTION.matcher(TextFile.read(file));
    ConfigException.require(section.find(), file + " must have 'usig:' at the start of a line");
    return section.replaceFirst(Matcher.quoteReplacement(settings.text()));
  }
}
