package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.KeyFolder;
import java.io.IOException;
import java.util.Optional;

/**
 * The list of every pack that a snapshot needs, with the providers' receipts. Each snapshot has its
 * own, so that nothing which is written later can change what it means. It is a chain of pages,
 * each a pack that begins with the entry of the one before.
 */
public final class Manifest {
  private static final int PAGE_BYTES = 1 << 20;

  private final Panel panel;
  private final long expiry;
  private Encoder page = new Encoder().flag(false);

  /** Begins to write one. */
  public Manifest(Panel panel, long expiry) {
    this.panel = panel;
    this.expiry = expiry;
  }

  /** Shows a visitor every pack of the manifest that ends in a page, the pages too. */
  public static void forEach(Panel panel, Pack.Kept lastPage, Scratch.Visitor<Pack.Kept> visitor)
      throws IOException {
    forEach(panel, lastPage, visitor, visitor);
  }

  /** Shows one visitor the pages, and another the packs that they list. */
  static void forEach(
      Panel panel,
      Pack.Kept lastPage,
      Scratch.Visitor<Pack.Kept> pages,
      Scratch.Visitor<Pack.Kept> listed)
      throws IOException {
    for (Optional<Pack.Kept> page = Optional.of(lastPage); page.isPresent(); ) {
      pages.visit(page.get());
      Decoder in = new Decoder(new OpenPack(panel, page.get().pack()).whole());
      try {
        page = in.optional(Pack.Kept::read);
        while (in.remaining() > 0) {
          listed.visit(Pack.Kept.read(in));
        }
      } catch (MalformedException e) {
        throw SnapshotRecord.forged(String.valueOf(e.getMessage()));
      }
    }
  }

  public synchronized void add(Pack.Kept entry) throws IOException {
    if (page.size() >= PAGE_BYTES) {
      page = new Encoder().optional(Optional.of(finish()));
    }
    page.value(entry);
  }

  /** Stores the last page, and returns its entry. */
  public synchronized Pack.Kept finish() throws IOException {
    Bytes id = KeyFolder.random(Pack.ID_BYTES);
    byte[] sealed = new byte[page.size() + ArchiveKey.TAG_BYTES];
    panel.key.sealer(id).seal(page.toArray(), sealed, 0);
    return panel.store(id, Name.Kind.SHARD, sealed, expiry);
  }
}
