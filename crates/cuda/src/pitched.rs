//! Copies of a rectangle between buffers whose rows are of different lengths.

use std::ops::Range;

use cuda_sys::{CUDA_MEMCPY2D, CUmemorytype, CUresult};
use offload_core::bytemuck::Pod;

use crate::{Device, Error, ErrorKind, Result, Source, Stream, Target, View, ViewMut};

/// The rectangle that [`Stream::copy_2d`] copies. Everything is counted in elements, not bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copy2d {
    /// The elements copied from each row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The distance from one row of the target to the next.
    pub target_pitch: usize,
    /// The distance from one row of the source to the next.
    pub source_pitch: usize,
}

impl Copy2d {
    /// How many of one end's `len` elements the rectangle spans.
    fn extent(&self, role: &str, pitch: usize, len: usize) -> Result<usize> {
        let Self { width, height, .. } = *self;
        let extent = match height {
            0 => 0,
            _ if width == 0 => 0,
            _ => (height as u128 - 1) * pitch as u128 + width as u128,
        };
        let message = if pitch < width {
            format!("the {role}'s pitch of {pitch} is less than the width of {width}")
        } else if extent > len as u128 {
            format!(
                "{height} rows of {width} at a pitch of {pitch} need {extent} elements, \
                 but the {role} has {len}"
            )
        } else {
            return Ok(extent as usize);
        };
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    fn row(&self, index: usize, pitch: usize) -> Range<usize> {
        index * pitch..index * pitch + self.width
    }
}

impl Device {
    /// The least pitch, in elements, that holds `width` of them and keeps every row aligned as this
    /// device likes. Allocate `pitch * height` elements for a pitched array.
    ///
    /// # Errors
    ///
    /// `TooLarge` if the pitch overflows.
    #[doc(alias = "cuMemAllocPitch")]
    pub fn pitch<T: Pod>(self, width: usize) -> Result<usize> {
        // The alignment is a power of two, so the element's size has only twos in common with it.
        let alignment = self.record.row_alignment as usize;
        let step = alignment.checked_shr(size_of::<T>().trailing_zeros());
        width
            .checked_next_multiple_of(step.unwrap_or(0).max(1))
            .ok_or_else(|| {
                let message = format!("the pitch for a width of {width} overflows");
                Error::new(ErrorKind::TooLarge, message)
            })
    }
}

impl Stream {
    /// Queues a copy of a rectangle from the start of `source` to the start of `target`. Both are of
    /// this stream's context, in any kind of memory. Slice them to start elsewhere.
    ///
    /// The last row need not be padded to its pitch. Between device buffers, use pitches from
    /// [`Device::pitch`]: the driver may refuse others, and each row is then copied by itself.
    ///
    /// Calls `cuMemcpy2DAsync`.
    ///
    /// ```no_run
    /// # fn f(stream: &cuda::Stream, image: &cuda::Buffer<u8>) -> cuda::Result<()> {
    /// // The 16 by 16 tile at column 32 and row 48 of an image that is 1024 wide.
    /// let mut tile = stream.context().alloc_pinned(16 * 16)?;
    /// let rectangle = cuda::Copy2d { width: 16, height: 16, target_pitch: 16, source_pitch: 1024 };
    /// stream.copy_2d(&mut tile, image.slice(48 * 1024 + 32..)?, rectangle)?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidInput` if a pitch is less than the width, the rectangle leaves a buffer, the two
    /// overlap, or either is of another context. Otherwise [any call's errors](Error).
    #[doc(alias = "cuMemcpy2DAsync")]
    pub fn copy_2d<T: Pod>(
        &self,
        mut target: impl Target<T>,
        source: impl Source<T>,
        rectangle: Copy2d,
    ) -> Result<()> {
        let (mut target, source) = (target.view_mut(), source.view());
        let written = rectangle.extent("target", rectangle.target_pitch, target.len())?;
        let read = rectangle.extent("source", rectangle.source_pitch, source.len())?;
        let (mut target, source) = (target.slice_mut(..written)?, source.slice(..read)?);
        self.queue.check_copy(&target, source)?;
        // With no gaps there is only one row.
        if written == read && read == rectangle.width * rectangle.height || size_of::<T>() == 0 {
            let len = written.min(read);
            return self.copy(target.slice_mut(..len)?, source.slice(..len)?);
        }
        if self.copy_rows_at_once(target.view_mut(), source, rectangle)? {
            return Ok(());
        }
        (0..rectangle.height).try_for_each(|row| {
            self.copy(
                target.slice_mut(rectangle.row(row, rectangle.target_pitch))?,
                source.slice(rectangle.row(row, rectangle.source_pitch))?,
            )
        })
    }

    /// Gives `false` if the driver does not take the pitches. The views have at least two rows.
    fn copy_rows_at_once<T: Pod>(
        &self,
        target: ViewMut<'_, T>,
        source: View<'_, T>,
        rectangle: Copy2d,
    ) -> Result<bool> {
        let copy = CUDA_MEMCPY2D {
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcDevice: source.as_raw(),
            srcPitch: rectangle.source_pitch * size_of::<T>(),
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstDevice: target.as_raw(),
            dstPitch: rectangle.target_pitch * size_of::<T>(),
            WidthInBytes: rectangle.width * size_of::<T>(),
            Height: rectangle.height,
            ..CUDA_MEMCPY2D::default()
        };
        let queued = self.queue.copy_with(target, source, |commands| {
            let (context, stream) = commands.bind()?;
            // SAFETY: the rows lie within the views, which are disjoint, of this context, and
            // tracked until the copy is done.
            unsafe { call!(context, cuMemcpy2DAsync_v2(&copy, stream)) }
        });
        let refusal = Some(CUresult::CUDA_ERROR_INVALID_VALUE.0.into());
        match queued {
            Err(error) if error.call() == Some("cuMemcpy2DAsync_v2") && error.code() == refusal => {
                Ok(false)
            }
            queued => queued.map(|()| true),
        }
    }
}
