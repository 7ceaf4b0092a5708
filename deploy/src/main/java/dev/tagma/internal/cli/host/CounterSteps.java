package dev.tagma.internal.cli.host;

import dev.tagma.Bytes;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.LocalProcessGroup;
import dev.tagma.internal.cli.option.EnrolmentRequest;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.daemon.CounterToken;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The steps that work in a trusted counter's folder. */
final class CounterSteps {
  private CounterSteps() {}

  /** What a replica and its admins need of a new counter. Only the token is secret. */
  record Enrolled(Enrolment enrolment, Bytes token) {}

  /** Makes a counter in a folder, unless an earlier run has made it. */
  record Enrol(Path folder, EnrolmentRequest request) implements Step<Enrolled> {
    @Override
    @SuppressWarnings("try") // The lock is only held.
    public Enrolled run() throws IOException {
      if (!Files.exists(folder)) {
        // The folder gets its name only when it is complete, even if this process is killed.
        Path partial = folder.resolveSibling("." + folder.getFileName() + ".partial");
        Path lock =
            Files.createDirectories(folder.resolveSibling("." + folder.getFileName() + ".lock"));
        try (DataLock unused = DataLock.acquire(lock, "enrolment")) {
          Folders.delete(partial);
          enrolInto(partial);
          Folders.move(partial, folder);
          Folders.delete(lock);
        }
      }
      Enrolment enrolment = Enrolment.read(folder.resolve(CounterFolder.ENROLMENT_FILE));
      ConfigException.require(
          enrolment.pin().backend() == request.backend(),
          folder + " holds another counter than the one that was to be made there; move it away");
      return new Enrolled(
          enrolment, Bytes.of(CounterToken.read(folder.resolve(CounterToken.FILE))));
    }

    private void enrolInto(Path partial) throws IOException {
      Path tpm = request.tpm();
      if (tpm != null) {
        ConfigException.require(
            Files.exists(tpm),
            "there is no TPM at " + tpm
                + ". Name its device file with --tpm, or give --emulate-tpm for a trial");
        ConfigException.require(
            Files.isReadable(tpm) && Files.isWritable(tpm),
            "the user " + SystemUser.CURRENT.name() + " may not open " + tpm
                + ". Make it the owner of that file, for a device by a udev rule");
      }
      request.enrol(partial);
    }

    @Override
    public Class<Enrolled> resultType() {
      return Enrolled.class;
    }
  }

  /** Starts a counter in the background, unless it runs, and returns whether it was running. */
  record Start(Path folder) implements Step<Boolean> {
    @Override
    public Boolean run() throws IOException, InterruptedException {
      LocalProcess counter = LocalProcess.counter(folder);
      boolean wasRunning = counter.isRunning();
      LocalProcessGroup group = new LocalProcessGroup(List.of(counter));
      group.start(false);
      group.checkAlive();
      return wasRunning;
    }

    @Override
    public Class<Boolean> resultType() {
      return Boolean.class;
    }
  }

  /** Stops a counter, and returns whether it was running. */
  record Stop(Path folder) implements Step<Boolean> {
    @Override
    public Boolean run() throws IOException, InterruptedException {
      return !new LocalProcessGroup(List.of(LocalProcess.counter(folder)))
          .stop()
          .isEmpty();
    }

    @Override
    public Class<Boolean> resultType() {
      return Boolean.class;
    }
  }
}
