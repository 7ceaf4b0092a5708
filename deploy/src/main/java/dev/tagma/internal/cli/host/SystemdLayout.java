package dev.tagma.internal.cli.host;

import static dev.tagma.internal.error.ConfigException.require;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.usig.tpm.TpmCertifier;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;

/**
 * The layout of the distribution's systemd units, in which a replica and its counters have
 * different users.
 *
 * @param name the name of the replica's unit after the {@code @}, which is also its folder's name
 */
record SystemdLayout(String name) implements HostLayout {
  static final Path REPLICAS = Path.of("/var/lib/tagma");

  private static final Path COUNTERS = Path.of("/var/lib/tagma-usig");
  private static final Path SOCKETS = Path.of("/run/tagma-usig");
  private static final long START_MILLIS = 120_000;
  private static final long POLL_MILLIS = 50;

  @Override
  public Path replicaFolder() {
    return REPLICAS.resolve(name);
  }

  @Override
  public SystemUser replicaUser() {
    return SystemUser.REPLICAS;
  }

  @Override
  public SystemUser counterUser() {
    return SystemUser.COUNTERS;
  }

  @Override
  public void checkUsable() throws IOException {
    // With a dot, the name could be that of another replica's later counter.
    require(
        name.matches("[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"),
        "the name of a folder in " + REPLICAS + " has up to 64 letters, digits, '-' and '_'");
    require(
        SystemUser.isRoot(),
        "a replica in " + REPLICAS + " and its counter have different users, so run this as root");
    require(
        replicaUser().exists() && counterUser().exists(),
        "the users tagma and tagma-usig must exist. Make them with 'systemd-sysusers /opt/tagma/systemd/sysusers.conf'");
  }

  @Override
  public void makeFolders() throws IOException {
    replicaUser().takeFolder(replicaFolder());
    counterUser().takeFolder(COUNTERS);
  }

  @Override
  public Path counterFolder(int number) {
    return COUNTERS.resolve(HostLayout.numbered(name, number));
  }

  /** Leaves out a counter such as {@code main.2} if a replica has that name, and so owns it. */
  @Override
  public List<Integer> numbers() {
    return HostLayout.super.numbers().stream()
        .filter(number -> !isAnotherReplicas(number))
        .toList();
  }

  @Override
  public int freeNumber(IntPredicate isExcluded) {
    return HostLayout.super.freeNumber(isExcluded.or(this::isAnotherReplicas));
  }

  private boolean isAnotherReplicas(int number) {
    return number > 1
        && Files.exists(REPLICAS.resolve(HostLayout.numbered(name, number)), NOFOLLOW_LINKS);
  }

  @Override
  public Path socket(int number) {
    return SOCKETS.resolve(HostLayout.numbered(name, number)).resolve(CounterServer.SOCKET);
  }

  @Override
  public void start(UsigBackend backend, int number) throws IOException, InterruptedException {
    String unit = unit(backend.isTpm(), number);
    Optional<String> failure = systemctl("enable", unit);
    if (failure.isEmpty()) {
      long deadline = Clock.SYSTEM.elapsedMillis() + START_MILLIS;
      while (!listens(number)) {
        if (Clock.SYSTEM.elapsedMillis() > deadline) {
          throw new FatalException("the counter has not started; see 'journalctl -u " + unit
              + "', and then run this command again");
        }
        Thread.sleep(POLL_MILLIS);
      }
      System.err.println("The counter in " + counterFolder(number) + " runs as " + unit + ".");
    } else if (!listens(number)) {
      Warning.print("""
          the counter is not running, since systemctl failed: %s
          Start it with:
            systemctl enable --now %s
          or, on a host without systemd, with:
            install -d -m 750 -o tagma-usig -g tagma-usig %s
            runuser -u tagma-usig -- tagma usig %s --socket %s""".formatted(
          failure.get(), unit, socket(number).getParent(), counterFolder(number), socket(number)));
    }
  }

  @Override
  public void stop(int number) throws IOException {
    String unit = unit(TpmCertifier.isTpmFolder(counterFolder(number)), number);
    Optional<String> failure = systemctl("disable", unit);
    if (failure.isEmpty()) {
      System.err.println("The counter in " + counterFolder(number) + " is not in use, so " + unit
          + " is stopped and disabled.");
    } else {
      Warning.print("the counter in " + counterFolder(number)
          + " is not in use. Stop it yourself, since systemctl failed: " + failure.get());
    }
  }

  @Override
  public String startCommand() {
    return "systemctl enable --now tagma-replica@" + name;
  }

  /** Returns whether a counter's socket exists. systemd deletes it when the counter stops. */
  private boolean listens(int number) {
    return Files.exists(socket(number), NOFOLLOW_LINKS);
  }

  private String unit(boolean isTpm, int number) {
    return (isTpm ? "tagma-usig-tpm@" : "tagma-usig-daemon@") + HostLayout.numbered(name, number)
        + ".service";
  }

  /** Enables and starts, or disables and stops, a unit. Returns the reason if that fails. */
  private static Optional<String> systemctl(String verb, String unit) {
    try {
      return Optional.of(ProgramResult.of("systemctl", verb, "--now", unit))
          .filter(result -> result.status() != 0)
          .map(ProgramResult::text);
    } catch (IOException notInstalled) {
      return Optional.of(Text.reason(notInstalled));
    }
  }
}
