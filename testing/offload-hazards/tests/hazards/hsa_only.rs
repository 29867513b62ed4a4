//! HSA's runtime is started once per user, and at zero every handle in the process dies.

use offload::ErrorKind;
use offload_sim::Mode;

use crate::rig::{assert_fails, run_saxpy};

const OUT_OF_RESOURCES: u32 = 0x1008;

on_hsa! {
    fn no_call_follows_a_failed_start(rig) {
        rig.sim().fail("hsa_init", Mode::Once, OUT_OF_RESOURCES);
        for _ in 0..2 {
            assert_fails(rig.devices(), ErrorKind::Unavailable, &["no AMD GPU", "/dev/kfd"]);
        }
        assert_eq!(rig.sim().calls().in_order(), ["hsa_init"]);
    }

    fn either_of_two_users_can_leave_while_the_other_works(rig) {
        let sim = rig.sim();
        sim.add_hsa_user();
        for _ in 0..2 {
            let context = rig.context_on(0);
            run_saxpy::<A>(&context).unwrap();
            A::close_context(context).unwrap();
        }
        assert_eq!((sim.hsa_users(), sim.calls().count("hsa_shut_down")), (2, 0));

        let (_context, queue) = rig.open();
        let values = queue.upload(&[1, 2]).unwrap();
        // SAFETY: that user was added above.
        unsafe { sim.remove_hsa_user() };
        assert_eq!(queue.download(values).unwrap(), [1, 2]);
    }
}
