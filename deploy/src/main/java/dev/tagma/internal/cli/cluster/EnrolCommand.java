package dev.tagma.internal.cli.cluster;

import static dev.tagma.internal.error.ConfigException.require;

import dev.tagma.internal.cli.option.TpmOptions;
import dev.tagma.internal.cluster.UsigBackend;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma enrol} command, which makes a trusted counter on this host and prints its public
 * enrolment file.
 */
@Command(
    name = "enrol",
    aliases = "enroll",
    description =
        "Makes a trusted counter on this host, and prints its public data for 'init --enrolments'.")
public final class EnrolCommand implements Callable<Integer> {
  @Parameters(paramLabel = "FOLDER", description = "A new folder for the counter's secrets.")
  private Path folder = Path.of("");

  @Option(
      names = "--usig",
      required = true,
      paramLabel = "B",
      description = "The back end: daemon, xen, tpm12 or tpm2.")
  private UsigBackend backend = UsigBackend.DAEMON;

  @Mixin
  private TpmOptions tpm = new TpmOptions();

  @Override
  public Integer call() throws IOException {
    require(
        backend != UsigBackend.NONSECURE,
        "a nonsecure counter needs no enrolment; choose daemon, xen, tpm12 or tpm2");
    System.out.print(tpm.request(backend).enrol(folder).text());
    System.err.println("Made a counter in " + folder + ".");
    return 0;
  }
}
