package dev.tagma.internal.archive.remote;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.text.Text;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;

/** One provider's entry in the owner's {@code archive.yaml}. */
public sealed interface ProviderConfig {
  /**
   * Returns a client for the provider, without waiting for a connection. The index only names the
   * provider in the process's output.
   */
  Provider open(int index, TlsKey owner, Duration timeout);

  /** Returns the provider's public signing key, or empty if it does not sign statements. */
  Optional<Bytes> signingKey();

  /**
   * The entry of a Tagma provider.
   *
   * @param disksNeeded how many of the provider's disks suffice to restore an object, or 0 for the
   *     provider's default
   */
  record Tagma(Address address, PublicKeys keys, int disksNeeded) implements ProviderConfig {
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
   * The entry of an S3 bucket that has object lock.
   *
   * @param endpoint empty for Amazon S3
   * @param credentials an access key and its secret, or empty to take them from the environment or
   *     an AWS profile
   */
  record S3(
      String bucket,
      String region,
      Optional<URI> endpoint,
      Optional<Map.Entry<String, String>> credentials)
      implements ProviderConfig {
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
