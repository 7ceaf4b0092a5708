/** The owner's ways to a provider: a Tagma provider's own protocol, and S3. */
@NullMarked
package dev.tagma.internal.archive.remote;

import org.jspecify.annotations.NullMarked;
