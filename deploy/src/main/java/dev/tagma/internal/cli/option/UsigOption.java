package dev.tagma.internal.cli.option;

import dev.tagma.internal.admin.ReplicaProvisioner;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.usig.CounterSource;
import dev.tagma.internal.yaml.EnumNames;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The {@code --usig} option, which chooses the back end of the trusted counters. */
public final class UsigOption {
  @Option(
      names = "--usig",
      paramLabel = "B",
      description =
          "The trusted counter: daemon, xen, tpm12, tpm2 or nonsecure (a new cluster's default: daemon for minbft and minzyzzyva, and otherwise nonsecure).")
  private @Nullable UsigBackend given;

  public Optional<UsigBackend> given() {
    return Optional.ofNullable(given);
  }

  UsigBackend orElse(UsigBackend otherwise) {
    return Objects.requireNonNullElse(given, otherwise);
  }

  /** Returns the source of new counters for a cluster that runs entirely on this machine. */
  public CounterSource localCounters(ProtocolKind protocol) {
    ConfigException.require(
        given != UsigBackend.XEN,
        "xen needs guests of a Xen host. 'xen/demo' in the distribution boots one under QEMU");
    return ReplicaProvisioner.counterSource(
        orElse(UsigBackend.defaultFor(protocol)), UsigForm.defaultFor(protocol));
  }

  /**
   * Throws if a counter that a replica has made itself is not of the back end that the option
   * names. {@code --usig nonsecure} accepts every back end, so that a cluster can mix them.
   */
  public void checkMember(UsigBackend actual, String whose) {
    if (given != UsigBackend.NONSECURE) {
      check(actual, whose);
    }
  }

  /** Throws if the option was given, and an existing counter is of another back end. */
  public void check(UsigBackend actual, String whose) {
    if (given != null && given != actual) {
      throw new ConfigException(
          "%s is %s, not %s; 'tagma admin reconfigure --usig' changes a cluster's counters"
              .formatted(whose, EnumNames.of(actual), EnumNames.of(given)));
    }
  }
}
