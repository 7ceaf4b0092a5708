package dev.tagma.internal.cli.host;

import dev.tagma.internal.cli.option.EnrolmentRequest;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import java.io.IOException;
import java.util.Optional;

/**
 * Makes a trusted counter as the counter's user, and hands it to its replica as the replica's user.
 */
final class NewCounter {
  private NewCounter() {}

  /** Throws for a back end whose counter is not on the replica's host. */
  static UsigBackend requireOnThisHost(UsigBackend backend) {
    ConfigException.require(
        backend != UsigBackend.XEN,
        "a xen counter is in dom0, out of this command's reach. Run 'tagma enrol' there, and 'tagma keygen --counter' here");
    return backend;
  }

  /**
   * Enrols and stages the counter with a reserved number, and returns the replica's public-key
   * file. The enrolment goes into that file without passing through the replica's user, who could
   * put its own counter in its place.
   *
   * @param address the address of a new replica, which also gets keys, or empty for a member
   */
  static String provide(
      HostLayout layout,
      ReplicaId id,
      EnrolmentRequest request,
      int number,
      Optional<Address> address)
      throws IOException, InterruptedException {
    CounterSteps.Enrolled counter = request.backend() == UsigBackend.NONSECURE
        ? null
        : layout.counterUser().run(new CounterSteps.Enrol(layout.counterFolder(number), request));
    ReplicaSteps.Staged staged = layout
        .replicaUser()
        .run(new ReplicaSteps.Stage(layout.replicaFolder(), number, counter, address.orElse(null)));
    if (request.emulatesTpm()) {
      Warning.print(
          "the counter's TPM is an emulator, which stops no intruder who can reach its state");
    }
    return ReplicaPublicKeyFile.text(
        id,
        address,
        Optional.ofNullable(staged.keys()).filter(unused -> address.isPresent()),
        counter == null
            ? ClusterFile.toYaml(new UsigPin(UsigBackend.NONSECURE, staged.pin().key(), 0))
            : counter.enrolment().lines());
  }
}
