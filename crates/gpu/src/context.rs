//! The calls of wgpu: buffers, dispatches and their errors.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use sinkbridge_kernels::{interruption_point, memory};
use wgpu::{Buffer, BufferUsages, DeviceType, ErrorFilter};

use crate::Error;
use crate::shaders::{Float, Shader};

/// A wait for the device looks for an interruption this often.
const WAKE_UP: Duration = Duration::from_millis(50);

/// An open device, with the shaders that have been compiled for it.
#[derive(Debug)]
pub(crate) struct Context {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pub(crate) kind: DeviceType,
    pipelines: Mutex<HashMap<Shader, wgpu::ComputePipeline>>,
    /// What the driver said when the device was lost.
    lost: Arc<OnceLock<String>>,
}

/// Fails in a fork of the process that first asked. The threads of a driver are gone there, so any call could hang.
pub(crate) fn check_process() -> Result<(), Error> {
    static FIRST: OnceLock<u32> = OnceLock::new();
    if *FIRST.get_or_init(std::process::id) == std::process::id() {
        Ok(())
    } else {
        Err(Error::Forked)
    }
}

impl Context {
    pub(crate) fn open(adapter: &wgpu::Adapter) -> Result<Self, Error> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wgpu::Features::SHADER_F64,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&descriptor)).map_err(refusal)?;
        let lost = Arc::new(OnceLock::new());
        let noted = Arc::clone(&lost);
        device.set_device_lost_callback(move |reason, message| {
            noted.get_or_init(|| if message.is_empty() { format!("{reason:?}") } else { message });
        });
        Ok(Self {
            device,
            queue,
            kind: adapter.get_info().device_type,
            pipelines: Mutex::default(),
            lost,
        })
    }

    pub(crate) fn close(&self) {
        // wgpu's own `destroy` panics if another thread is reading a buffer.
        self.device.as_core().inspect(|core| core.destroy());
    }

    pub(crate) fn check_not_lost(&self) -> Result<(), Error> {
        self.lost.get().map_or(Ok(()), |message| Err(Error::Lost(message.clone())))
    }

    /// Runs `work`, and fails if the device failed meanwhile. Outside of this, wgpu panics on an error.
    pub(crate) fn guarded<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        check_process()?;
        // The scopes must end in the reverse order, also when an interruption unwinds through them.
        let internal = self.device.push_error_scope(ErrorFilter::Internal);
        let invalid = self.device.push_error_scope(ErrorFilter::Validation);
        let full = self.device.push_error_scope(ErrorFilter::OutOfMemory);
        let result = work();
        let [full, invalid, internal] =
            [full, invalid, internal].map(|scope| pollster::block_on(scope.pop()));
        // A loss makes every later call fail, so it is the cause to report. Only a wait reveals it.
        if result.is_err() || invalid.is_some() {
            self.wait()?;
        }
        match (full, internal.or(invalid)) {
            (Some(_), _) => Err(Error::OutOfMemory),
            (None, Some(error)) => Err(refusal(error)),
            (None, None) => result,
        }
    }

    /// The most bytes that a shader can see in one buffer.
    pub(crate) fn largest_buffer(&self) -> usize {
        let limits = self.device.limits();
        limits
            .max_buffer_size
            .min(limits.max_storage_buffer_binding_size)
            .try_into()
            .unwrap_or(usize::MAX)
    }

    /// Fails if so many `bytes` cannot fit a device that shares the memory of the host. Any other device tells by itself.
    pub(crate) fn check_room(&self, bytes: u128) -> Result<(), Error> {
        let is_shared = matches!(self.kind, DeviceType::IntegratedGpu | DeviceType::Cpu);
        match is_shared && memory::check("the costs", bytes).is_err() {
            true => Err(Error::OutOfMemory),
            false => Ok(()),
        }
    }

    /// A buffer of so many zeros.
    pub(crate) fn zeros(&self, count: usize, float: Float) -> Buffer {
        self.buffer(count * float.bytes(), BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    /// A buffer of these `values`.
    pub(crate) fn upload(&self, values: &[f64], float: Float) -> Buffer {
        let buffer = self.zeros(values.len(), float);
        self.write(&buffer, 0, values, float);
        buffer
    }

    /// Writes `values` to `buffer`, from the number with the index `first`.
    pub(crate) fn write(&self, buffer: &Buffer, first: usize, values: &[f64], float: Float) {
        self.queue.write_buffer(buffer, (first * float.bytes()) as u64, &float.encode(values));
    }

    /// The buffer of the settings of a shader.
    pub(crate) fn uniform(&self, bytes: &[u8]) -> Buffer {
        let buffer = self.buffer(bytes.len(), BufferUsages::UNIFORM);
        self.queue.write_buffer(&buffer, 0, bytes);
        buffer
    }

    fn buffer(&self, bytes: usize, usage: BufferUsages) -> Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes as u64,
            usage: usage | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        })
    }

    /// Ends the writes so far. Until then, wgpu holds a copy of each in the memory of the host.
    pub(crate) fn flush(&self) -> Result<(), Error> {
        self.queue.submit([]);
        self.wait()
    }

    /// Starts `shader` on so many workgroups, with these `buffers` as its bindings in turn.
    pub(crate) fn dispatch(
        &self,
        shader: Shader,
        buffers: &[&Buffer],
        [x, y]: [usize; 2],
    ) -> Result<(), Error> {
        let pipeline = self.pipeline(shader)?;
        let resources = buffers.iter().map(|buffer| buffer.as_entire_binding());
        let entries = Vec::from_iter(
            (0..)
                .zip(resources)
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }),
        );
        let layout = &pipeline.get_bind_group_layout(0);
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.dispatch_workgroups(x as u32, y as u32, 1);
        drop(pass);
        let commands = encoder.finish();
        // Only one dispatch is ever queued, so an interruption leaves no long work behind.
        self.wait()?;
        self.queue.submit([commands]);
        Ok(())
    }

    /// The numbers in `buffer`, once all dispatches have ended.
    pub(crate) fn read(&self, buffer: &Buffer, float: Float) -> Result<Vec<f64>, Error> {
        let copy = self.buffer(buffer.size() as usize, BufferUsages::MAP_READ);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, buffer.size());
        self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        copy.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)));
        self.wait()?;
        mapped.recv().map_err(refusal)?.map_err(refusal)?;
        Ok(float.decode(&copy.get_mapped_range(..).map_err(refusal)?))
    }

    /// Waits for all that was submitted.
    fn wait(&self) -> Result<(), Error> {
        // wgpu's own `poll` panics if the device is lost, where that of its core returns the error.
        let core = self.device.as_core().ok_or(Error::NoAdapter)?;
        loop {
            interruption_point();
            match core
                .poll(wgpu::wgt::PollType::Wait { submission_index: None, timeout: Some(WAKE_UP) })
            {
                Err(error) if matches!(error.to_poll_error(), Some(wgpu::PollError::Timeout)) => {}
                Err(error) => return Err(Error::Lost(error.to_string())),
                Ok(_) => return self.check_not_lost(),
            }
        }
    }

    fn pipeline(&self, shader: Shader) -> Result<wgpu::ComputePipeline, Error> {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = pipelines.get(&shader) {
            return Ok(pipeline.clone());
        }
        let pipeline = self.guarded(|| {
            let source = wgpu::ShaderSource::Wgsl(shader.source().into());
            let module = &self
                .device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            Ok(self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module,
                entry_point: None,
                // The shaders write each shared entry before they read it.
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            }))
        })?;
        Ok(pipelines.entry(shader).or_insert(pipeline).clone())
    }
}

fn refusal(error: impl std::fmt::Display) -> Error {
    Error::Driver(error.to_string())
}
