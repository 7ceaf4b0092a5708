package dev.tagma.internal.usig.tpm;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Marks a test that takes a back end as its parameter, and runs once with TPM 1.2 and once with TPM
 * 2.0.
 */
@Target(ElementType.METHOD)
@Retention(RetentionPolicy.RUNTIME)
@ParameterizedTest
@ValueSource(strings = {"TPM12", "TPM2"})
@interface ForBothTpmVersions {}
