package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Outfitter;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.usig.CounterSource;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The choice of trusted counter. */
final class UsigOption {
  @Option(
      names = "--usig",
      paramLabel = "B",
      description =
          "The trusted counter: daemon, xen, tpm12, tpm2 or nonsecure (a new cluster's default: daemon for minbft and minzyzzyva, and otherwise nonsecure).")
  private @Nullable UsigBackend given;

  Optional<UsigBackend> given() {
    return Optional.ofNullable(given);
  }

  UsigBackend or(UsigBackend otherwise) {
    return Objects.requireNonNullElse(given, otherwise);
  }

  /** Returns what makes the counters of a cluster that runs on this machine alone. */
  CounterSource localCounters(ProtocolKind protocol) {
    ConfigException.require(
        given != UsigBackend.XEN,
        "xen needs guests of a Xen host. 'xen/demo' in the distribution boots one under QEMU");
    return Outfitter.source(or(UsigBackend.usual(protocol)), UsigForm.usual(protocol));
  }

  /**
   * Refuses a member's own counter that is not of the kind that was asked for. Asking for nonsecure
   * admits every kind, so that a cluster can mix them.
   */
  void checkMember(UsigBackend actual, String whose) {
    if (given != UsigBackend.NONSECURE) {
      check(actual, whose);
    }
  }

  /** Refuses a counter that exists already, and is not of the kind that was asked for. */
  void check(UsigBackend actual, String whose) {
    if (given != null && given != actual) {
      throw new ConfigException(
          "%s is %s, not %s; 'tagma admin reconfigure --usig' changes a cluster's counters"
              .formatted(whose, Spelling.of(actual), Spelling.of(given)));
    }
  }
}
