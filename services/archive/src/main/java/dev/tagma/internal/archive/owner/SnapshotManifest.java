package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.KeyFolder;
import java.io.IOException;
import java.util.Optional;

/**
 * The list of every pack that one snapshot needs, with the providers' receipts. Each snapshot has
 * its own manifest, so nothing that is written later can change what the snapshot holds. Storing
 * the receipts at the providers follows SafeStore (Kotla, 2008), table C.1.
 *
 * <p>A manifest is a chain of pages. Each page is a pack of its own that begins with the entry of
 * the page before, and the snapshot's record holds the entry of the last page. An instance writes a
 * manifest, and {@code forEach} reads one.
 */
public final class SnapshotManifest {
  private static final int PAGE_BYTES = 1 << 20;

  private final ProviderSet providers;
  private final long expiry;
  private Encoder page = new Encoder().flag(false);

  /** Starts a new manifest, whose pages the providers will keep until {@code expiry}. */
  public SnapshotManifest(ProviderSet providers, long expiry) {
    this.providers = providers;
    this.expiry = expiry;
  }

  /**
   * Fetches the manifest that ends in {@code lastPage}, and visits every pack that it lists, as
   * well as the packs that hold its pages.
   */
  public static void forEach(
      ProviderSet providers,
      Pack.WithReceipts lastPage,
      ScratchSpace.Visitor<Pack.WithReceipts> visitor)
      throws IOException {
    forEach(providers, lastPage, visitor, visitor);
  }

  /**
   * Fetches the manifest that ends in {@code lastPage}. Passes the packs that hold its pages to
   * {@code pages}, and the packs that it lists to {@code listed}.
   */
  static void forEach(
      ProviderSet providers,
      Pack.WithReceipts lastPage,
      ScratchSpace.Visitor<Pack.WithReceipts> pages,
      ScratchSpace.Visitor<Pack.WithReceipts> listed)
      throws IOException {
    for (Optional<Pack.WithReceipts> page = Optional.of(lastPage); page.isPresent(); ) {
      pages.visit(page.get());
      Decoder in = new Decoder(new FetchedPack(providers, page.get().pack()).decryptWhole());
      try {
        page = in.optional(Pack.WithReceipts::read);
        while (in.remaining() > 0) {
          listed.visit(Pack.WithReceipts.read(in));
        }
      } catch (MalformedException e) {
        throw SnapshotRecord.malformedSnapshot(String.valueOf(e.getMessage()));
      }
    }
  }

  public synchronized void add(Pack.WithReceipts entry) throws IOException {
    if (page.size() >= PAGE_BYTES) {
      page = new Encoder().optional(Optional.of(finish()));
    }
    page.value(entry);
  }

  /**
   * Stores the current page at the providers, and returns its entry. The entry of the last page
   * identifies the whole manifest.
   */
  public synchronized Pack.WithReceipts finish() throws IOException {
    Bytes id = KeyFolder.random(Pack.ID_BYTES);
    byte[] sealed = new byte[page.size() + ArchiveKey.TAG_BYTES];
    providers.key.sealer(id).seal(page.toArray(), sealed, 0);
    return providers.store(id, ObjectName.Kind.SHARD, sealed, expiry);
  }
}
