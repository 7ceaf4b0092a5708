package dev.tagma.internal.cli.host;

import dev.tagma.internal.cli.option.EnrolmentRequest;
import dev.tagma.internal.cli.option.TpmOptions;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma switch-counter} command, which brings a replica's host in line with the
 * {@code usig.backend} in its {@code replica.yaml}.
 *
 * <p>If the replica has a counter of another back end, the command stages a new one, which the
 * replica takes into use only when an epoch pins it. Otherwise it stops the counters that the
 * replica no longer uses. A staged counter is stopped only on request, since a replica that lags
 * may not know yet that an epoch has pinned it.
 */
@Command(
    name = "switch-counter",
    description =
        "Makes and starts the trusted counter that a replica's usig.backend asks for, and prints the public-key file for the admins. After the switch, it stops the old counter.")
public final class SwitchCounterCommand implements Callable<Integer> {
  /** How long to wait for the replica to enter an epoch that the admin has seen begin. */
  private static final long SWITCH_MILLIS = 30_000;

  private static final long POLL_MILLIS = 100;

  @Parameters(paramLabel = "FOLDER", description = "The replica's folder.")
  private Path folder = Path.of("");

  @Option(
      names = {"-c", "--client"},
      paramLabel = "DIR/admin",
      description = "An admin's folder, as which to propose the switch too.")
  private @Nullable Path admin;

  @Option(
      names = "--renew",
      description = "Makes a new counter even if the back end stays the same.")
  private boolean renew;

  @Option(
      names = "--cancel",
      description = "Stops a new counter that the admins have not approved, and never will.")
  private boolean cancel;

  @Mixin
  private TpmOptions tpm = new TpmOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    HostLayout layout = HostLayout.of(folder);
    layout.checkUsable();
    ReplicaSteps.CounterInUse inUse = inspect(layout);
    boolean isWanted = renew || inUse.requested() != inUse.pinned();
    ConfigException.require(
        !cancel || !isWanted,
        "to cancel a switch, put usig.backend back to " + EnumNames.of(inUse.pinned())
            + ", and leave out --renew");
    if (!isWanted) {
      System.err.printf(
          "Nothing is to switch: %s has the %s counter that usig.backend in %s asks for.%n",
          inUse.id(), EnumNames.of(inUse.pinned()), folder.resolve(ReplicaFolder.FILE));
      restartIfStopped(layout, inUse);
      stopUnused(layout, inUse);
      return 0;
    }
    String publicFile = stage(layout, inUse);
    System.out.print(publicFile);
    if (inUse.form() == UsigForm.HMAC) {
      System.err.println(
          "This cluster's counters share a key, so all of them must be replaced in one change. Each other operator runs 'tagma switch-counter --renew', and one admin passes all the files to --members.");
    }
    int status = 0;
    if (admin == null) {
      System.err.println(
          "An admin proposes the switch with this public-key file: tagma admin -c ADMIN reconfigure --members FILE");
    } else {
      status = propose(admin, publicFile);
      if (status == 0 && awaitSwitch(layout, inUse)) {
        return 0;
      }
    }
    System.err.printf(
        "Until the admins have approved, %s goes on with its %s counter. Afterwards, 'tagma switch-counter %s' stops that one.%n",
        inUse.id(), EnumNames.of(inUse.pinned()), folder);
    return status;
  }

  /** Makes, stages and starts the new counter, and returns the public-key file that names it. */
  private String stage(HostLayout layout, ReplicaSteps.CounterInUse inUse)
      throws IOException, InterruptedException {
    UsigBackend backend = NewCounter.requireOnThisHost(inUse.requested());
    EnrolmentRequest request = tpm.request(backend);
    ConfigException.require(
        !(layout instanceof SingleUserLayout
            && inUse.hasOtherUser()
            && (backend == UsigBackend.DAEMON || request.emulatesTpm())),
        "the counter of %s runs as another user, and one made beside %s would not, so it would stop no intruder. Move the replica to %s, or use 'tagma enrol' and 'tagma keygen --counter'"
            .formatted(inUse.id(), folder, SystemdLayout.REPLICAS));
    layout.makeFolders();
    int number = layout
        .replicaUser()
        .run(new ReplicaSteps.Reserve(
            layout.replicaFolder(),
            request.kind(),
            layout.freeNumber(each -> isInUse(layout, each, inUse))));
    String publicFile = NewCounter.provide(layout, inUse.id(), request, number, Optional.empty());
    if (backend != UsigBackend.NONSECURE) {
      layout.start(backend, number);
    }
    System.err.printf("Staged a new counter for %s: %s.%n", inUse.id(), request.kind());
    return publicFile;
  }

  /**
   * Runs {@code tagma admin reconfigure} as the user of the admin's folder, and returns its exit
   * status. What it prints goes to standard error, since standard output is the public-key file.
   */
  private static int propose(Path adminFolder, String publicFile) throws IOException {
    SystemUser user = SystemUser.inControlOf(adminFolder);
    try (SharedFiles shared = new SharedFiles(user)) {
      Path file = Files.writeString(shared.folder().resolve("counter.yaml"), publicFile);
      shared.open();
      ProgramResult result = user.runTagma(
          List.of(
              "admin",
              "-c",
              adminFolder.toAbsolutePath().toString(),
              "reconfigure",
              "--members",
              file.toString()),
          new byte[0]);
      System.err.println(result.text());
      return result.status();
    }
  }

  /**
   * Waits for the replica to take its new counter, stops the old one, and returns whether it did.
   */
  private boolean awaitSwitch(HostLayout layout, ReplicaSteps.CounterInUse before)
      throws IOException, InterruptedException {
    long deadline = Clock.SYSTEM.elapsedMillis() + SWITCH_MILLIS;
    while (Clock.SYSTEM.elapsedMillis() < deadline) {
      ReplicaSteps.CounterInUse now = inspect(layout);
      if (!now.key().equals(before.key())) {
        stopUnused(layout, now);
        return true;
      }
      Thread.sleep(POLL_MILLIS);
    }
    return false;
  }

  /**
   * Starts the counter in use if it has no socket, as after a switch that was wrongly cancelled.
   */
  private static void restartIfStopped(HostLayout layout, ReplicaSteps.CounterInUse inUse)
      throws IOException, InterruptedException {
    for (int number : layout.numbers()) {
      if (isInUse(layout, number, inUse) && !Files.exists(inUse.socket())) {
        layout.start(inUse.pinned(), number);
      }
    }
  }

  /**
   * Stops the replica's other counters. If the counter in use is not one of the layout's, this
   * stops none, since the replica may reach one of them by another path.
   */
  private void stopUnused(HostLayout layout, ReplicaSteps.CounterInUse inUse)
      throws IOException, InterruptedException {
    List<Integer> all = layout.numbers();
    List<Integer> unused =
        all.stream().filter(number -> !isInUse(layout, number, inUse)).toList();
    if (inUse.pinned() == UsigBackend.NONSECURE || unused.size() < all.size()) {
      for (int number : unused) {
        if (cancel || !inUse.staged().contains(number)) {
          layout.stop(number);
        } else {
          System.err.println(
              "The counter in " + layout.counterFolder(number)
                  + " is left alone, since the admins may approve it, or may have done so while this replica was away. If not, --cancel stops it.");
        }
      }
    }
  }

  private static boolean isInUse(HostLayout layout, int number, ReplicaSteps.CounterInUse inUse) {
    return inUse.pinned() != UsigBackend.NONSECURE
        && layout.replicaFolder().resolve(layout.socket(number)).normalize().equals(inUse.socket());
  }

  private static ReplicaSteps.CounterInUse inspect(HostLayout layout)
      throws IOException, InterruptedException {
    return layout.replicaUser().run(new ReplicaSteps.Inspect(layout.replicaFolder()));
  }
}
