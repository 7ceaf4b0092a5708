package dev.tagma.internal.archive.remote;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.util.Text;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;

/** A provider's entry in an owner's list. */
public sealed interface Site {
  /** Connects in the background. The index only names it in logs. */
  Provider open(int index, TlsKey owner, Duration timeout);

  /** Returns the key that it signs with, if it signs. */
  Optional<Bytes> signingKey();

  /**
   * A Tagma provider.
   *
   * @param disksNeeded how many of its disks are to give an object back, or 0 to leave that to it
   */
  record Tagma(Address address, PublicKeys keys, int disksNeeded) implements Site {
    @Override
    public Provider open(int index, TlsKey owner, Duration timeout) {
      return new TagmaProvider(index, this, owner, timeout);
    }

    @Override
    public Optional<Bytes> signingKey() {
      return Optional.of(keys.signing());
    }

    @Override
    public String toString() {
      return address.toString();
    }
  }

  /**
   * A bucket that has object lock.
   *
   * @param endpoint absent for Amazon's
   * @param credentials an access key and its secret, unless those are in the environment
   */
  record S3(
      String bucket,
      String region,
      Optional<URI> endpoint,
      Optional<Map.Entry<String, String>> credentials)
      implements Site {
    @Override
    public Provider open(int index, TlsKey owner, Duration timeout) {
      return new S3Provider(this, TlsKey.pin(owner.certificate()), timeout);
    }

    @Override
    public Optional<Bytes> signingKey() {
      return Optional.empty();
    }

    @Override
    public String toString() {
      return "bucket " + Text.printable(bucket);
    }
  }
}
